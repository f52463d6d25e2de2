"""Which question a run asks."""

from dropbench.reports.comparison import answer as comparison
from dropbench.reports.document import Answer
from dropbench.reports.sweep import answer as sweep
from dropbench.results.outcomes import Outcomes
from dropbench.results.sweep.curves import axis_of


def answer_to(outcomes: Outcomes) -> Answer:
    axis = axis_of(outcomes.run.plan)
    return sweep.answer(outcomes, axis) if axis else comparison.answer(outcomes)
