"""What a reader must know before believing a run: its failures, its gaps and its noise."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from dropbench.reports import words
from dropbench.reports.document import Note
from dropbench.results.outcomes import Outcome, Outcomes, is_contender
from dropbench.results.statistics import MIN_WORKERS

MAX_FAILURES = 6
BUSY_SHARE = 0.05  # Of a worker's wall time, spent waiting for its core.
LEAKED_SHARE = 0.1  # Of a heap's objects.


def notes_on(outcomes: Outcomes) -> list[Note]:
    warnings = [*_gaps(outcomes), *_cycles(outcomes), *_noise(outcomes), *_hosts(outcomes)]
    return [*(Note(text, is_failure=True) for text in _failures(outcomes)), *map(Note, warnings)]


def _failures(outcomes: Outcomes) -> Iterator[str]:
    alike: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for outcome in outcomes.all:
        if outcome.has_failed:
            alike[outcome.cell.title, outcome.status].append(outcome)
    for (strategy, status), own in list(alike.items())[:MAX_FAILURES]:
        places = words.some(each.case_title for each in own)
        text = f"{words.short(strategy)} has no time on {places} ({status}): {own[0].detail.rstrip('.')}."
        if any(each.cell.role == "baseline" and len(each.case.cells) > 1 for each in own):
            text += " Without the baseline there are no ratios; put another strategy first."
        yield text
    if rest := sum(map(len, list(alike.values())[MAX_FAILURES:])):
        yield f"{words.plural(rest, 'more cell')} failed; summary.csv gives each cause."


def _gaps(outcomes: Outcomes) -> Iterator[str]:
    run, settings = outcomes.run, outcomes.run.plan.settings
    done: dict[tuple[int, int], int] = defaultdict(int)
    for worker in run.stage("main"):
        for timing in worker.timings:
            done[timing.case, timing.cell] += 1
    sound = [done[each.place] for each in outcomes.all if not each.has_failed]
    if sound and settings.workers and min(sound) < settings.workers:
        yield (
            f"This run is unfinished: some cells have {min(sound)} of {words.plural(settings.workers, 'worker')}. "
            "To resume it, repeat its command with this folder as --out."
        )
    if settings.runner == "pyperf":
        yield (
            "pyperf's runner times one cell after another, so these ratios include the machine's drift and "
            "have no intervals or verdicts. For those, leave out --runner pyperf."
        )
    elif (settings.workers or MIN_WORKERS) < MIN_WORKERS and any(is_contender(each.cell) for each in outcomes.all):
        yield f"An interval needs {MIN_WORKERS} workers or more; raise --workers."


def _cycles(outcomes: Outcomes) -> Iterator[str]:
    shapes = {outcomes.titles[case]: check.shape for case, check in outcomes.run.checks.items()}
    shares = {title: shape["leaked"] / shape["objects"] for title, shape in shapes.items() if shape.get("leaked")}
    if held := {title: share for title, share in shares.items() if share > LEAKED_SHARE}:
        yield (
            f"Cycles hold {'up to ' * (len(held) > 1)}{words.percent(max(held.values()))} of the objects of "
            f"{words.some(held)}, so only the rest are freed and timed. To time them all, leave out back references."
        )


def _noise(outcomes: Outcomes) -> Iterator[str]:
    shares = [worker.waiting_share for worker in outcomes.run.workers]
    if shares and (waiting := statistics.fmean(shares)) > BUSY_SHARE:
        yield (
            f"The machine was busy: workers waited for their core {words.percent(waiting)} of the time. "
            "Stop other work, and run again."
        )
    unclear = [each for each in outcomes.all if is_contender(each.cell) and each.verdict == "unclear"]
    reaches = [reach for each in unclear if (reach := each.estimate.high / each.estimate.ratio - 1) > outcomes.band]
    if reaches:
        yield (
            f"Noise leaves {words.plural(len(reaches), 'verdict')} unclear, with intervals of up to "
            f"{words.percent(max(reaches))} either side. Raise --workers or --budget, or use a quieter machine."
        )


def _hosts(outcomes: Outcomes) -> Iterator[str]:
    if len(names := sorted({worker.host.name for worker in outcomes.run.workers})) > 1:
        yield (
            f"Workloads ran on {len(names)} hosts ({words.some(names)}), named beside each. "
            "Compare ratios between them, and not times."
        )


def headings(outcomes: Outcomes) -> list[str]:
    """Each case's title, with its host where the run had several."""
    hosts = [", ".join(sorted({each.host for each in own} - {""})) for own in outcomes.by_case]
    if len(set(hosts) - {""}) < 2:
        return outcomes.titles
    return [f"{title} on {host}" if host else title for title, host in zip(outcomes.titles, hosts, strict=True)]
