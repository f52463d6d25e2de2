"""How much capacity is enough, or where does a ranking flip? The words and the table."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from dropbench.reports import words
from dropbench.reports.comparison.answer import comparison_answer, tally
from dropbench.reports.document import Answer, Row, Table
from dropbench.reports.notes import headings, notes_on
from dropbench.results.outcomes import Outcomes, is_contender
from dropbench.results.sweep.capacity import Advice, advise, fresh_log_ratios, ranked
from dropbench.results.sweep.curves import Curve, Flip, Value, curves_of, flips

MAX_FLIPS = 6


def sweep_answer(outcomes: Outcomes, axis: str) -> Answer:
    run = outcomes.run
    advices = advise(run) if run.plan.settings.runner == "paired" else []
    if advices and any(ranked(curve) for advice in advices for curve in advice.curves):
        fresh = fresh_log_ratios(run)
        headline, *further = (text for advice in advices for text in _advice(advice, fresh, len(advices) > 1))
        return Answer(headline, further, notes_on(outcomes), _capacity_table(outcomes, advices, fresh))
    general = comparison_answer(outcomes)
    if not any(each.has_verdict and is_contender(each.cell) for each in outcomes.all):
        return general
    found = [_flip(flip, axis) for flip in flips(curves_of(outcomes, axis), outcomes.band)]
    if len(found) > MAX_FLIPS:
        found[MAX_FLIPS - 1 :] = [f"Rankings flip in {len(found) - MAX_FLIPS + 1} more places."]
    headline, *further = found or [f"No ranking clearly flips as {axis} varies."]
    return general._replace(headline=headline, further=[*further, general.headline, *general.further])


def _flip(flip: Flip, axis: str) -> str:
    winner, loser, workload = map(words.short, (flip.winner, flip.loser, flip.workload))
    before, after = (f"{axis}={words.setting(value)}" for value in (flip.before, flip.after))
    if isinstance(flip.before, str):
        return f"The ranking flips on {workload}: {loser} beats {winner} at {before}, and loses at {after}."
    return f"The ranking flips on {workload}: {winner} overtakes {loser} between {before} and {after}."


def _advice(advice: Advice, fresh: pd.DataFrame, is_one_of_several: bool) -> Iterator[str]:
    lead, *doubts = _recommendation(advice, fresh)
    yield f"For {words.short(advice.strategy)}, {lead[0].lower()}{lead[1:]}" if is_one_of_several else lead
    yield from doubts
    name = words.short(advice.strategy)
    if advice.helped and advice.unhelped:
        yield f"No capacity helps {name} on {_places(advice.unhelped, 'or')}."
    settled = {curve.workload for curve in advice.helped + advice.unhelped}
    if settled and (open_ := [curve for curve in advice.curves if curve.workload not in settled]):
        yield f"Whether any capacity helps {name} on {_places(open_, 'or')} is unclear."
    if (capacity := chosen(advice, fresh)) is not None:
        points = [curve.points[capacity] for curve in advice.curves if capacity in curve.points]
        if any(point.has_verdict for point in points):
            yield f"At capacity {capacity}, {name} is {tally(points)}."


def chosen(advice: Advice, fresh: pd.DataFrame) -> Value | None:
    """The confirmed capacity, or else the one that awaits confirming."""
    return advice.confirmed(fresh) or next(iter(advice.shortlist), None)


def _places(curves: list[Curve], word: str = "and") -> str:
    return words.some((curve.workload for curve in curves), word)


def _recommendation(advice: Advice, fresh: pd.DataFrame) -> list[str]:
    band = words.percent(advice.noise_band)
    if not any(curve.has_bounds for curve in advice.curves):
        return ["There is not enough data to recommend a capacity."]
    if not advice.helped:
        if len(advice.unhelped) == len(advice.curves):
            return [f"No capacity helps on {_places(advice.curves, 'or')}, so none is recommended."]
        return ["No capacity is shown to help, so none is recommended."]
    if advice.falling:
        last = advice.enough_for(advice.falling[0])
        return [
            f"The curve still falls at capacity {last} on {_places(advice.falling)}, so no capacity is "
            "recommended. Sweep larger ones with --capacity."
        ]
    scope = "every workload" if len(advice.helped) == len(advice.curves) else "every workload that it helps"
    scope = _places(advice.helped) if len(advice.helped) == 1 else scope
    if capacity := advice.confirmed(fresh):
        return [
            f"Capacity {capacity} is enough: fresh workers confirm that it is within {band} of the best on {scope}."
        ]
    if advice.adequate:
        return [f"Capacity {advice.shortlist[0]} looks enough, but is not confirmed.", _doubt(advice, fresh)]
    lack = f"is shown to be within {band} of the best on {scope}."
    if not advice.shortlist:
        return [f"No capacity {lack}"]
    return [f"Capacity {advice.shortlist[0]} is the best compromise: none {lack}", _doubt(advice, fresh)]


def _doubt(advice: Advice, fresh: pd.DataFrame) -> str:
    gap = advice.widest_gap(advice.shortlist[0], fresh)
    if gap is None:
        return "Too few fresh workers have timed it."
    found = gap.estimate
    remedy = "" if found.low > 1 + advice.noise_band else " More --workers may settle it."
    return (
        f"On fresh workers it takes {words.ratio(found.ratio)} ({words.bounds(found.low, found.high)}) the time "
        f"of capacity {gap.rival.cell.varied['capacity']} on {words.short(gap.workload)}.{remedy}"
    )


def _capacity_table(outcomes: Outcomes, advices: list[Advice], fresh: pd.DataFrame) -> Table:
    titles, groups = headings(outcomes), defaultdict(list)
    for advice in advices:
        capacity = chosen(advice, fresh)
        for curve in advice.curves:
            groups[titles[curve.first.place[0]]].append(_capacity_row(advice, curve, capacity))
    columns = ["Strategy", "Best", "Chosen", "Its interval", "On this workload"]
    return Table(columns, list(groups.items())).without_empty_columns()


def _capacity_row(advice: Advice, curve: Curve, capacity: Value | None) -> Row:
    def at(value: Value) -> str:
        return f"{words.ratio(curve.points[value].estimate.ratio)} at {value}"

    if not (order := ranked(curve)):
        return Row([curve.strategy, "", "", "", "no ratio"], "failed")
    as_chosen = ["", ""]
    if capacity and capacity in order:
        as_chosen = [at(capacity), words.bounds(*curve.points[capacity].estimate[1:])]
    cells = [curve.strategy, at(order[0]), *as_chosen, remark_on(advice, curve)]
    return Row(cells, "good" if curve in advice.helped else "quiet")


def remark_on(advice: Advice, curve: Curve) -> str:
    if curve in advice.falling:
        return "still falling"
    if curve in advice.helped:
        return f"near its best at {advice.enough_for(curve)}"
    if not curve.has_bounds:
        return "not enough data"
    return "no capacity helps" if curve in advice.unhelped else "no clear gain"
