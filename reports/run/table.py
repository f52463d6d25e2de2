"""The table with a row for every cell of a run."""

import math
from collections.abc import Sequence

from dropbench.reports import words
from dropbench.reports.document import Column, Group, Row, Table
from dropbench.reports.run import names
from dropbench.reports.run.columns import change_cells, change_columns, tone_of
from dropbench.results.history.night import NOT_JUDGED
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.statistics import NO_ESTIMATE

_AGREEMENT = "The baseline's is a median, and the others follow from it by their change."
_PER_OBJECT = Column("Time per object", f"For each object freed. {_AGREEMENT}")
_TIME = Column("Time", f"Of one whole sample. {_AGREEMENT}")
_CPU = Column("CPU time", "User and system time, of the command and of all that it starts.")
_WALL = Column("Wall time", "From its start to its exit. Where commands take turns, only its own turns count.")
_MEMORY = Column("Peak memory", "The most that any one of its processes held in RAM.")
_LIVE = Column("Peak heap", "The most bytes in live objects at one time.")
_INSTRUCTIONS_PER_OBJECT = Column(
    "Instructions per object", "Executed for each object freed, the allocator's included."
)
_INSTRUCTIONS = Column("Instructions", "The baseline's count for one sample, and each other row's change from it.")
_COSTS = [_PER_OBJECT, _TIME, _CPU, _WALL, _MEMORY, _LIVE, _INSTRUCTIONS_PER_OBJECT, _INSTRUCTIONS]


def against(outcomes: Outcomes) -> str:
    return "the earlier code's" if outcomes.run.plan.against else "the baseline's"


def cell_table(outcomes: Outcomes, means: Sequence[Group] = ()) -> Table:
    """The rows of `means` end after their interval."""
    groups = [names.group(outcomes, own, [_row(each) for each in own]) for own in names.real_first(outcomes)]
    for group in means:
        groups.append(
            group._replace(rows=[row._replace(cells=[*row.cells, *[""] * len(_COSTS)]) for row in group.rows])
        )
    columns = [
        Column(names.noun_for_cells(outcomes.all), is_number=False),
        *change_columns(against(outcomes), (each.band for each in outcomes.all), map(verdict_word, outcomes.all)),
        *_COSTS,
    ]
    return Table(columns, groups).without_empty_columns()


def verdict_word(outcome: Outcome) -> str:
    """Or what stands in for a verdict."""
    if not outcome.has_time:
        return outcome.status
    if outcome.cell.is_earlier:
        return "earlier"
    if outcome.cell.note or (outcome.baseline and outcome.baseline.has_failed):
        return NOT_JUDGED
    return "control" if outcome.cell.role == "control" else outcome.verdict


def shown_ns(outcome: Outcome) -> float:
    return outcome.per_object(outcome.elapsed_ns) if outcome.is_per_object else outcome.elapsed_ns


def _instructions(outcome: Outcome) -> float:
    return (outcome.counts | outcome.readings).get("instructions", math.nan)


def _costs(outcome: Outcome) -> dict[Column, str]:
    baseline, instructions = outcome.baseline or outcome, _instructions(outcome)
    time = words.duration(shown_ns(outcome), like=shown_ns(baseline))
    if outcome.is_per_object:
        return {_PER_OBJECT: time, _INSTRUCTIONS_PER_OBJECT: words.number(outcome.per_object(instructions))}
    is_compared = outcome.baseline and _instructions(baseline) > 0
    costs = {
        _INSTRUCTIONS: words.change(instructions / _instructions(baseline), 2)
        if is_compared
        else words.large(instructions),
        _MEMORY: words.size(outcome.readings.get("peak_rss_bytes", math.nan)),
        _LIVE: words.size(outcome.counts.get("peak_bytes", math.nan)),
    }
    clocks = {
        column: words.duration(outcome.readings[name], like=shown_ns(baseline))
        for column, name in ((_CPU, "cpu_ns"), (_WALL, "wall_ns"))
        if name in outcome.readings
    }
    return costs | (clocks or {_TIME: time})


def _row(outcome: Outcome) -> Row:
    word, costs = verdict_word(outcome), _costs(outcome)
    changes = change_cells(word, outcome.estimate if outcome.baseline else NO_ESTIMATE)
    cells = [outcome.cell.title, *changes, *(costs.get(column, "") for column in _COSTS)]
    return Row(cells, "failed" if outcome.has_failed else tone_of(word))
