"""What a reader must know before believing a run: its failures, its gaps and its noise."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from dropbench.reports import words
from dropbench.reports.document import Note
from dropbench.reports.run.names import phrase
from dropbench.results.outcomes import Outcome, Outcomes, is_contender
from dropbench.results.statistics import MIN_WORKERS

MAX_FAILURES = 6
BUSY_SHARE = 0.05  # Of a worker's wall time, spent waiting for its core.
LEAKED_SHARE = 0.1  # Of a heap's objects.


def notes_on(outcomes: Outcomes) -> list[Note]:
    return [*_failures(outcomes), *map(Note, warnings_on(outcomes))]


def warnings_on(outcomes: Outcomes) -> Iterator[str]:
    found = [outcomes.run.plan.note, *_gaps(outcomes), *_cycles(outcomes), *_noise(outcomes), *_hosts(outcomes)]
    return filter(None, found)


def failure_text(strategy: str, places: str, status: str, detail: str) -> str:
    cause = f": {detail.rstrip('.')}" if detail else ""
    return f"{words.name(strategy)} has no time{f' on {places}' if places else ''} ({status}){cause}."


def _failures(outcomes: Outcomes) -> Iterator[Note]:
    alike: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for outcome in outcomes.all:
        if outcome.has_failed:
            alike[outcome.cell.title, outcome.status].append(outcome)
    bereft = {each.baseline for each in outcomes.all if each.has_time}
    for (strategy, status), own in list(alike.items())[:MAX_FAILURES]:
        places = "" if own[0].cell.command else words.some(map(phrase, own))
        text = failure_text(strategy, places, status, own[0].detail)
        if own[0].cell.is_earlier and outcomes.run.plan.kind == "nightly":
            yield Note(f"{text} This night's code takes its place as the reference.")
        else:
            consequence = " Without the baseline, nothing there can be compared." if bereft.intersection(own) else ""
            yield Note(text + consequence, is_failure=True)
    if rest := sum(map(len, list(alike.values())[MAX_FAILURES:])):
        yield Note(f"So did {words.plural(rest, 'more row')}; summary.csv gives each cause.", is_failure=True)


def _gaps(outcomes: Outcomes) -> Iterator[str]:
    run, settings = outcomes.run, outcomes.run.plan.settings
    yield from (f"{cause}. It is left out, and resuming the run measures it again." for cause in run.damaged)
    if not outcomes.is_finished:
        yield "This run is unfinished. To resume it, repeat its command with this folder as --out."
    if settings.runner == "pyperf":
        yield (
            "pyperf's runner times one strategy after another, so these changes include the machine's drift and "
            "have no intervals or verdicts. For those, leave out --runner pyperf."
        )
    elif settings.workers and settings.workers < MIN_WORKERS and any(is_contender(each.cell) for each in outcomes.all):
        yield f"An interval needs {MIN_WORKERS} workers or more; raise --workers."


def _cycles(outcomes: Outcomes) -> Iterator[str]:
    shapes = {phrase(outcomes.by_case[case][0]): check.shape for case, check in outcomes.run.checks.items()}
    shares = {title: shape["leaked"] / shape["objects"] for title, shape in shapes.items() if shape.get("leaked")}
    if held := {title: share for title, share in shares.items() if share > LEAKED_SHARE}:
        yield (
            f"Cycles hold {'up to ' if len(held) > 1 else ''}{words.percent(max(held.values()))} of the objects of "
            f"{words.some(held)}, so only the rest are freed and timed. To time them all, leave out back references."
        )


def _noise(outcomes: Outcomes) -> Iterator[str]:
    shares = [worker.waiting_share for worker in outcomes.run.workers]
    if shares and (waiting := statistics.fmean(shares)) > BUSY_SHARE:
        yield (
            f"The machine was busy: workers waited for their core {words.percent(waiting)} of the time. "
            "That widens the intervals. For narrower ones, stop other work and run again."
        )
    contenders = [each for each in outcomes.all if is_contender(each.cell)]
    unclear = [each for each in contenders if each.verdict == "unclear"]
    if reaches := [each.estimate.reach for each in unclear if each.is_open and each.estimate.has_bounds]:
        option = "--workers" if outcomes.run.plan.settings.workers else "--max-time"
        yield (
            f"{len(unclear):,} of {words.plural(len(contenders), 'comparison')} {'is' if len(unclear) == 1 else 'are'} "
            f"unclear, with intervals of up to {words.percent(max(reaches))} either side. "
            f"To narrow them, raise {option}."
        )


def _hosts(outcomes: Outcomes) -> Iterator[str]:
    if len(hosts := sorted({worker.host.name for worker in outcomes.run.workers})) > 1:
        yield (
            f"Workloads ran on {len(hosts)} hosts ({words.some(hosts)}), named beside each. "
            "Compare changes between them, and not times."
        )
