"""Which question a run asks."""

from dropbench.reports import comparison, sweep
from dropbench.reports.document import Answer
from dropbench.results.curves import axis_of
from dropbench.results.outcomes import Outcomes


def answer_to(outcomes: Outcomes) -> Answer:
    axis = axis_of(outcomes.run.plan)
    return sweep.answer(outcomes, axis) if axis else comparison.answer(outcomes)
