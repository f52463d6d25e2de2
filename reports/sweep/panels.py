"""The panels of a sweep: one for each workload, with the overflows that explain it beneath."""

import math
from collections import defaultdict

from dropbench.reports import words
from dropbench.reports.document import Chart, Section, Table
from dropbench.reports.plots import NEUTRAL, Curves, Line, Look, looks
from dropbench.reports.run import names
from dropbench.reports.sweep.choice import Choice
from dropbench.results.outcomes import Outcome, Outcomes, is_bound
from dropbench.results.sweep.curves import Curve, Value, curves_of

MAX_PANELS, MAX_LINES = 24, 8


def panel_section(outcomes: Outcomes, axis: str, choices: list[Choice], table: Table) -> Section:
    curves = [curve for curve in curves_of(outcomes, axis) if any(point.has_ratio for point in curve.points.values())]
    panels: dict[str, list[Curve]] = defaultdict(list)
    for curve in sorted(curves, key=lambda curve: names.realness(curve.first.case.origin)):
        panels[curve.workload].append(curve)
    shown = [own[:MAX_LINES] for own in list(panels.values())[:MAX_PANELS]]
    named = looks(curve.strategy for own in shown for curve in own if not is_bound(curve.first.cell))
    legend = {curve.strategy: named.get(curve.strategy, NEUTRAL) for own in shown for curve in own}
    in_view = [point.estimate for own in shown for curve in own for point in curve.points.values()]
    charts, fixed = [], [_fixed(outcomes, own[0], axis) for own in shown]
    for own, levels in zip(shown, fixed, strict=True):
        xs = _positions(list(dict.fromkeys(value for curve in own for value in curve.points)))
        plot = Curves(
            [_line(curve, xs, legend[curve.strategy], choices) for curve in own],
            axis,
            {x: words.setting(value) for value, x in xs.items()},
            in_view,
            own[0].first.band,
            [each.estimate.ratio for each in levels],
        )
        title = own[0].workload if axis in own[0].first.case.varied else names.heading(own[0].first)
        charts.append(Chart(plot, " ".join(_description(curve, axis) for curve in own), title, _remark(own, choices)))

    how = ["Each point is a change in time, inside its shaded interval. The grey band is the noise band."]
    if any(choice.capacity for choice in choices):
        how.append("The circle marks the chosen capacity.")
    if titles := [words.name(each.cell.title) for levels in fixed for each in levels]:
        how.append(f"Dotted lines are {words.some(titles)}, which {axis} does not touch.")
    if any(map(_has_ring, curves)):
        how.append("Overflows are the share of freed objects that found the ring full, and waited in a list instead.")
    if sum(map(len, shown)) < len(curves):
        how.append(f"The first {MAX_PANELS} workloads and {MAX_LINES} strategies are drawn, and the tables have all.")
    return Section(f"By {axis}", " ".join(how) if charts else "", legend, charts, table)


def _line(curve: Curve, xs: dict[Value, float], look: Look, choices: list[Choice]) -> Line:
    chosen = next((choice.capacity for choice in choices if choice.advice.strategy == curve.strategy), None)
    overflows = [point.per_object(point.counts.get("overflows", math.nan)) for point in curve.points.values()]
    return Line(
        look,
        {xs[value]: point.estimate for value, point in curve.points.items()},
        overflows if _has_ring(curve) else [],
        xs[chosen] if chosen in curve.points else None,
    )


def _has_ring(curve: Curve) -> bool:
    return any(point.counts.get("peak_ring") or point.counts.get("overflows") for point in curve.points.values())


def _remark(curves: list[Curve], choices: list[Choice]) -> str:
    return "; ".join(
        (f"{words.name(curve.strategy)}: " if len(choices) > 1 else "") + choice.remark_on(curve)
        for choice in choices
        for curve in choice.advice.curves
        if curve.workload == curves[0].workload
    )


def _description(curve: Curve, axis: str) -> str:
    points = (
        f"{words.change(point.estimate.ratio) or 'none'} at {words.setting(value)}"
        for value, point in curve.points.items()
    )
    return f"The change in time of {curve.strategy}, by {axis}: {', '.join(points)}."


def _fixed(outcomes: Outcomes, curve: Curve, axis: str) -> list[Outcome]:
    """The strategies of a panel that the axis does not touch."""
    return [
        each
        for each in outcomes.by_case[curve.first.place[0]]
        if each.baseline and each.has_ratio and axis not in each.case.varied | each.cell.varied
    ][:MAX_LINES]


def _positions(values: list[Value]) -> dict[Value, float]:
    """Logarithmic for sizes, linear for shares and anything that reaches zero, and evenly spaced for words."""
    numbers = [value for value in values if not isinstance(value, str)]
    if len(numbers) < len(values):
        return {value: index for index, value in enumerate(values)}
    return {number: math.log2(number) if min(numbers) >= 1 else number for number in numbers}
