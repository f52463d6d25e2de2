"""What a sweep found: the capacity to choose, or else where a ranking flips."""

from dropbench.reports import words
from dropbench.reports.comparison.answer import answer_with, comparison_answer, trial_on_real_work
from dropbench.reports.document import Answer, plain
from dropbench.reports.sweep.choice import Choice
from dropbench.reports.sweep.tables import workload_table
from dropbench.results.outcomes import Outcomes, is_contender
from dropbench.results.sweep.curves import Flip, curves_of, flips

MAX_FLIPS = 6


def capacity_answer(outcomes: Outcomes, choices: list[Choice]) -> Answer:
    headline, *further = (paragraph for choice in choices for paragraph in choice.paragraphs(outcomes))
    answer = answer_with(outcomes, headline, further)
    return answer._replace(table=workload_table(choices), next_step=trial_on_real_work(outcomes, choices[0].points))


def ranking_answer(outcomes: Outcomes, axis: str) -> Answer:
    general = comparison_answer(outcomes)
    if not any(each.has_verdict and is_contender(each.cell) for each in outcomes.all):
        return general
    found = [_flip(flip, axis) for flip in flips(curves_of(outcomes, axis), outcomes.band)]
    if len(found) > MAX_FLIPS:
        found[MAX_FLIPS - 1 :] = [f"Rankings flip in {len(found) - MAX_FLIPS + 1} more places."]
    headline, *further = found or [f"No ranking clearly flips as {axis} varies."]
    return general._replace(headline=headline, further=[*further, plain(general.headline), *general.further])


def _flip(flip: Flip, axis: str) -> str:
    winner, loser, workload = map(words.name, (flip.winner, flip.loser, flip.workload))
    before, after = (f"{axis}={words.setting(value)}" for value in (flip.before, flip.after))
    if isinstance(flip.before, str):
        return f"The ranking flips on {workload}: {loser} beats {winner} at {before}, and loses at {after}."
    return f"The ranking flips on {workload}: {winner} overtakes {loser} between {before} and {after}."
