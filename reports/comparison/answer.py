"""Which strategy, and where does it lose? The words and the table."""

import math
from collections import defaultdict
from typing import NamedTuple

from dropbench.reports import words
from dropbench.reports.document import Answer, Row, Table, Tone
from dropbench.reports.notes import headings, notes_on
from dropbench.results.outcomes import NOT_MEASURED, Outcome, Outcomes, is_bound
from dropbench.results.statistics import Estimate

MAX_SENTENCES = 4
MEAN = "Geometric mean"
_OF_HEAPS = ["ns per object", "Instr. per object"]
_OF_PROGRAMS = ["Time", "Instr.", "Start-up", "Peak bytes"]
COLUMNS = ["Strategy", *_OF_HEAPS, *_OF_PROGRAMS, "Ratio", "Interval", "Verdict"]
TONES: dict[str, Tone] = {"faster": "good", "slower": "bad", "baseline": "quiet", "control": "quiet", "bound": "quiet"}


class Entrant(NamedTuple):
    """A strategy against one baseline, on all the workloads where they meet."""

    title: str  # With its baseline's, where the strategy meets several.
    outcomes: list[Outcome]
    mean: Estimate

    @property
    def is_bound(self) -> bool:
        return is_bound(self.outcomes[0].cell)

    @property
    def has_verdict(self) -> bool:
        return any(outcome.has_verdict for outcome in self.outcomes)

    @property
    def rated(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.has_ratio]


def entrants_of(outcomes: Outcomes) -> list[Entrant]:
    met: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes.all:
        if outcome.cell.role == "candidate":
            met[outcome.cell.title][outcome.case.cells[0].title].append(outcome)
    return [
        Entrant(f"{title} against {baseline}" if len(by_baseline) > 1 else title, own, outcomes.geometric_mean(own))
        for title, by_baseline in met.items()
        for baseline, own in by_baseline.items()
    ]


def comparison_answer(outcomes: Outcomes) -> Answer:
    entrants = entrants_of(outcomes)
    headline, *further = sentences(outcomes, entrants)
    table = cell_table(outcomes, [row for entrant in entrants if (row := _mean_row(entrant, outcomes.band))])
    return Answer(headline, further, notes_on(outcomes), table)


def sentences(outcomes: Outcomes, entrants: list[Entrant]) -> list[str]:
    """The best contender comes first, of those with a verdict, and with a ratio on the most workloads."""
    contenders = [entrant for entrant in entrants if entrant.rated and not entrant.is_bound]
    contenders.sort(key=lambda entrant: (not entrant.has_verdict, -len(entrant.rated), entrant.mean.ratio))
    found = [
        f"{_names(entrant)[0]} is {tally(entrant.outcomes)}."
        if entrant.has_verdict
        else f"{_measured(entrant)}, but {_doubt(outcomes, entrant)}."
        for entrant in contenders
    ]
    if len(found) > MAX_SENTENCES:
        found[MAX_SENTENCES - 1 :] = [f"The table has the other {len(found) - MAX_SENTENCES + 1} strategies."]
    bounds = [
        f"{words.short(entrant.title)} is a bound and no contender: knowing its work beforehand, "
        f"it takes {words.ratio(entrant.mean.ratio)} the baseline's time."
        for entrant in entrants
        if entrant.is_bound and entrant.rated
    ]
    return (found or [_without_contest(outcomes)]) + bounds


def _doubt(outcomes: Outcomes, entrant: Entrant) -> str:
    """A wide interval is an unclear verdict. No interval at all says nothing about the strategy."""
    if outcomes.run.plan.settings.runner == "pyperf":
        return "pyperf's runner gives no verdict"
    if any(outcome.estimate.has_bounds for outcome in entrant.outcomes):
        return "the verdict is unclear"
    return "there is not enough data for a verdict"


def _names(entrant: Entrant) -> tuple[str, str]:
    first = entrant.outcomes[0]
    return words.short(first.cell.title), words.short(first.case.cells[0].title)


def tally(outcomes: list[Outcome]) -> str:
    """How one strategy stands to its baseline, where at least one outcome has a verdict."""
    baseline = words.short(outcomes[0].case.cells[0].title)
    if len(outcomes) == 1:
        (only,) = outcomes
        place, size = words.short(only.case_title), words.factor(only.estimate.ratio)
        relation = "the same as" if only.verdict == "same" else f"{size} {only.verdict} than"
        return f"{relation} {baseline} on {place}"
    clauses: list[str] = []
    for verdict, alone, against in (
        ("faster", "faster", "faster than"),
        ("same", "the same", "the same as"),
        ("slower", "slower", "slower than"),
        ("unclear", "unclear", ""),
        ("", "without a ratio", ""),
    ):
        if own := [outcome for outcome in outcomes if outcome.verdict == verdict]:
            total = len(outcomes)
            share = f"{len(own)} of {total}" if len(own) < total else "both" if total == 2 else f"all {total}"
            clause = f"{alone} on {len(own)}" if clauses else f"{against} {baseline} on {share} workloads"
            clauses.append(clause + _extreme(own, verdict))
    return words.joined(clauses)


def _extreme(outcomes: list[Outcome], verdict: str) -> str:
    if verdict not in ("faster", "slower"):
        return ""
    most = max(outcomes, key=lambda outcome: abs(math.log(outcome.estimate.ratio)))
    lead = "" if len(outcomes) == 1 else "up to " if verdict == "faster" else "worst "
    return f" ({lead}{words.factor(most.estimate.ratio)}, {words.short(most.case_title)})"


def _measured(entrant: Entrant) -> str:
    (name, baseline), rated = _names(entrant), entrant.rated
    place = words.short(rated[0].case_title) if len(rated) == 1 else f"average over {len(rated)} workloads"
    return f"{name} took {words.ratio(entrant.mean.ratio)} the time of {baseline} on {place}"


def _without_contest(outcomes: Outcomes) -> str:
    timed = [each for each in outcomes.all if each.has_time and each.cell.role != "control"]
    if not timed:
        waiting = any(each.status == NOT_MEASURED for each in outcomes.all)
        return "Nothing has been timed yet." if waiting else "Every cell failed, so there are no times."
    own = [each for each in timed if each.cell.title == timed[0].cell.title]
    own = sorted((each for each in own if each.is_per_object == own[0].is_per_object), key=_shown_ns)
    least, most = (words.duration(_shown_ns(each)) for each in (own[0], own[-1]))
    unit = " per object" * own[0].is_per_object
    text = f"{words.short(own[0].cell.title)} takes {least}{unit} on {words.short(own[0].case_title)}"
    if len(own) > 1:
        text += f", and up to {most} on {words.short(own[-1].case_title)}"
    return f"{text}. There is no contender's ratio to judge." if len(outcomes.all) > len(own) else f"{text}."


def _shown_ns(outcome: Outcome) -> float:
    return outcome.per_object(outcome.elapsed_ns) if outcome.is_per_object else outcome.elapsed_ns


def cell_table(outcomes: Outcomes, means: list[Row]) -> Table:
    groups = [
        (title, [_row(each) for each in own]) for title, own in zip(headings(outcomes), outcomes.by_case, strict=True)
    ]
    return Table(COLUMNS, [*groups, (MEAN, means)]).without_empty_columns()


def _verdict_word(outcome: Outcome) -> str:
    if not outcome.has_time:
        return outcome.status
    if outcome.cell.role == "control":
        return "control"
    return "bound" if is_bound(outcome.cell) and outcome.cell.role != "baseline" else outcome.verdict


def _costs(outcome: Outcome) -> list[str]:
    instructions = outcome.counts.get("instructions", math.nan)
    if outcome.is_per_object:
        costs = [words.number(outcome.per_object(total)) for total in (outcome.elapsed_ns, instructions)]
        return costs + [""] * len(_OF_PROGRAMS)
    return [""] * len(_OF_HEAPS) + [
        words.duration(outcome.elapsed_ns),
        words.large(instructions),
        words.duration(outcome.phases.get("startup_ns", math.nan)),
        words.large(outcome.counts.get("peak_bytes", math.nan)),
    ]


def _row(outcome: Outcome) -> Row:
    found, word = outcome.estimate, _verdict_word(outcome)
    compared = outcome.cell.role != "baseline"
    cells = [
        outcome.cell.title,
        *_costs(outcome),
        words.ratio(found.ratio) if compared else "",
        words.bounds(found.low, found.high) if compared else "",
        word,
    ]
    return Row(cells, TONES.get(word, "") if outcome.has_time else "failed")


def _mean_row(entrant: Entrant, noise_band: float) -> Row | None:
    if len(entrant.rated) < 2:
        return None
    mean, title = entrant.mean, entrant.title
    if len(entrant.rated) < len(entrant.outcomes):
        title += f" ({len(entrant.rated)} of {len(entrant.outcomes)} workloads)"
    word = "bound" if entrant.is_bound else mean.verdict(noise_band) if mean.has_bounds else ""
    cells = [
        title,
        *[""] * len(_OF_HEAPS + _OF_PROGRAMS),
        words.ratio(mean.ratio),
        words.bounds(mean.low, mean.high),
        word,
    ]
    return Row(cells, TONES.get(word, ""))
