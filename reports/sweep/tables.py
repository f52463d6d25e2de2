"""The tables of a sweep over capacity."""

from collections.abc import Iterator

from dropbench.reports import words
from dropbench.reports.document import Column, Group, Row, Section, Table
from dropbench.reports.run import names
from dropbench.reports.run.columns import CONFIDENCE, change_cells, change_columns, tone_of
from dropbench.reports.sweep.choice import Choice
from dropbench.results.outcomes import Outcomes
from dropbench.results.statistics import NO_ESTIMATE
from dropbench.results.sweep.capacity import ranked
from dropbench.results.sweep.curves import CAPACITY, Curve, Value


def workload_table(choices: list[Choice]) -> Table:
    groups = []
    for choice in choices:
        curves = sorted(choice.advice.curves, key=lambda curve: names.realness(curve.first.case.origin))
        which = "each workload's best capacity" if choice.capacity is None else f"capacity {choice.capacity}"
        groups.append(Group([_workload_row(choice, curve) for curve in curves], f"{choice.advice.strategy} at {which}"))
    bands = (curve.first.band for choice in choices for curve in choice.advice.curves)
    columns = [
        Column("Workload", is_number=False),
        *change_columns("the baseline's", bands, []),
        Column("Best", "The change at whichever capacity did best on this workload. Luck flatters it a little."),
    ]
    return Table(columns, groups, "Strategy").without_empty_columns()


def _workload_row(choice: Choice, curve: Curve) -> Row:
    title = names.heading(curve.first)
    if not (order := ranked(curve)):
        return Row([title, "no time", "", "", ""], "failed")
    best = curve.points[order[0]]
    shown = best if choice.capacity is None else curve.points.get(choice.capacity, best)
    changes = change_cells(shown.verdict if shown.has_time else shown.status, shown.estimate)
    cells = [title, *changes, f"{words.change(best.estimate.ratio)} at {order[0]}"]
    return Row(cells, "failed" if shown.has_failed else tone_of(shown.verdict))


def capacity_section(outcomes: Outcomes, choices: list[Choice]) -> Section:
    columns = [
        Column("Capacity", "The slots in the ring, the small queue in which the loop keeps its work.", is_number=False),
        Column("Choice", "Whether it was chosen, or ties with the one that was.", is_number=False, is_conclusion=True),
        Column("Mean change", "In time, from the baseline's: the geometric mean over all the workloads."),
        Column("Interval", "Where the true mean lies."),
        Column("Worst gap", "How far it falls behind the best capacity, at worst, where any capacity helps."),
        Column("Faster / slower", "On how many workloads it is faster than the baseline, and on how many slower."),
    ]
    groups = [Group(list(_capacity_rows(outcomes, choice)), choice.advice.strategy) for choice in choices]
    return Section("Capacity by capacity", table=Table(columns, groups).without_empty_columns())


def _capacity_rows(outcomes: Outcomes, choice: Choice) -> Iterator[Row]:
    curves, gaps = choice.advice.curves, choice.advice.worst_gaps
    for value in dict.fromkeys(value for curve in curves for value in curve.points):
        points = [curve.points[value] for curve in curves if value in curve.points]
        mean = outcomes.geometric_mean(points) if all(point.has_ratio for point in points) else NO_ESTIMATE
        cells = [
            str(value),
            "chosen" if value == choice.capacity else "ties" if value in choice.ties else "",
            words.change(mean.ratio),
            words.interval(mean),
            words.change(gaps[value]) if value in gaps else "",
            " / ".join(str(sum(point.verdict == verdict for point in points)) for verdict in ("faster", "slower")),
        ]
        yield Row(cells, "good" if value == choice.capacity else "")


def confirmation_section(choices: list[Choice]) -> Section:
    rows = [
        Row(
            [
                f"{choice.advice.strategy} at {capacity}",
                "confirmed" if choice.is_confirmed and capacity == choice.capacity else "not confirmed",
                words.change(gap.estimate.ratio),
                words.interval(gap.estimate),
                f"{gap.rival.cell.varied[CAPACITY]}, on {names.phrase(gap.rival)}",
            ]
        )
        for choice in choices
        for capacity in _tried(choice)
        if (gap := choice.advice.widest_gap(capacity, choice.fresh))
    ]
    columns = [
        Column("Candidate", is_number=False),
        Column("Result", "Confirmed if the interval stays under the top of the noise band.", False, is_conclusion=True),
        Column("Gap", "The change in time, from the rival's."),
        Column("Interval", f"Where the true gap lies, with {CONFIDENCE} confidence."),
        Column("Rival", "The capacity and workload against which it did worst.", is_number=False),
    ]
    how = "The best of many noisy points looks better than it is. So fresh workers timed the choice again."
    return Section("Confirming the choice", how, table=Table(columns, [Group(rows)]))


def _tried(choice: Choice) -> list[Value]:
    """The shortlist, as far as the first that was confirmed."""
    shortlist = choice.advice.shortlist
    return shortlist[: shortlist.index(choice.capacity) + 1] if choice.capacity and choice.is_confirmed else shortlist
