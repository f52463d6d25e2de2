"""The panels of a sweep: one for each workload, with the overflows that explain it beneath."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from markupsafe import Markup
from matplotlib.axes import Axes

from dropbench.reports import words
from dropbench.reports.comparison.answer import comparison_answer
from dropbench.reports.document import Chart, Section, Table
from dropbench.reports.render import drawing
from dropbench.reports.render.drawing import Look
from dropbench.reports.sweep.answer import chosen, remark_on
from dropbench.results.outcomes import Outcome, Outcomes, is_bound
from dropbench.results.sweep.capacity import advise, fresh_log_ratios
from dropbench.results.sweep.curves import CAPACITY, Curve, Value, curves_of

MAX_PANELS, MAX_LINES = 24, 8
WIDTH, RATIO_PT, OVERFLOW_PT, FOOT_PT, LEFT_PT = 270, 112, 46, 28, 34


def sweep_sections(outcomes: Outcomes, axis: str, table: Table) -> Iterator[Section]:
    panels: dict[str, list[Curve]] = defaultdict(list)
    curves = [c for c in curves_of(outcomes, axis) if any(point.has_ratio for point in c.points.values())]
    for curve in curves:
        panels[curve.workload].append(curve)
    marked, remarks = _advised(outcomes)
    looks = drawing.looks(curve.strategy for curve in curves if not is_bound(curve.first.cell))
    hosts = len({worker.host.name for worker in outcomes.run.workers}) > 1
    limits = drawing.log_limits(
        value for curve in curves for point in curve.points.values() for value in drawing.within_sight(point.estimate)
    )
    charts = []
    for title, own in list(panels.items())[:MAX_PANELS]:
        panel = _Panel(own[:MAX_LINES], looks, axis)
        notes = [*remarks[title], *(_hosts(own) if hosts else [])]
        svg = panel.draw(limits, outcomes.band, marked, _fixed(outcomes, own[0], axis))
        charts.append(Chart(svg, title, "; ".join(notes)))
    how = "Each point is a time over the baseline's, inside its shaded interval; the grey band is noise."
    how += " The circle marks the chosen capacity." * bool(marked)
    if any(_overflows(point) > 0 for curve in curves for point in curve.points.values()):
        how += " Beneath: the share of freed objects that found the ring full, and took the list instead."
    if len(panels) > MAX_PANELS or any(len(own) > MAX_LINES for own in panels.values()):
        how += f" The first {MAX_PANELS} workloads and {MAX_LINES} strategies are drawn; the tables have all."
    yield Section(f"By {axis}", how if charts else "", charts, table, are_panels=True)
    if (cells := comparison_answer(outcomes).table) != table:
        yield Section("Every cell", "From the main stage, without the workers that confirm.", table=cells)


def _advised(outcomes: Outcomes) -> tuple[dict[str, Value], dict[str, list[str]]]:
    """The chosen capacity by strategy, and remarks by workload."""
    marked, remarks = {}, defaultdict(list)
    advices, fresh = advise(outcomes.run), fresh_log_ratios(outcomes.run)
    for advice in advices:
        if capacity := chosen(advice, fresh):
            marked[advice.strategy] = capacity
        for curve in advice.curves:
            name = f"{words.short(advice.strategy)}: " * (len(advices) > 1)
            remarks[curve.workload].append(name + remark_on(advice, curve))
    return marked, remarks


def _hosts(curves: list[Curve]) -> list[str]:
    return [f"on {words.some(point.host for curve in curves for point in curve.points.values() if point.host)}"]


def _fixed(outcomes: Outcomes, curve: Curve, axis: str) -> list[Outcome]:
    """The strategies of a panel that the axis does not touch, such as the floor."""
    case = curve.first.case
    return [
        each
        for each in outcomes.by_case[curve.first.place[0]]
        if each.cell.role == "candidate" and each.has_ratio and axis not in case.varied | each.cell.varied
    ][:MAX_LINES]


def _overflows(point: Outcome) -> float:
    return point.per_object(point.counts.get("overflows", math.nan))


class _Panel:
    def __init__(self, curves: list[Curve], looks: dict[str, Look], axis: str) -> None:
        self.curves, self.axis = curves, axis
        self.looks = {curve.strategy: looks.get(curve.strategy, drawing.NEUTRAL) for curve in curves}
        values = list(dict.fromkeys(value for curve in curves for value in curve.points))
        self.positions = dict(zip(values, _positions(values), strict=True))
        span = max(self.positions.values()) - min(self.positions.values()) or 1
        self.ends = min(self.positions.values()) - span / 20, max(self.positions.values()) + span / 20

    def draw(
        self, limits: tuple[float, float], noise_band: float, marked: dict[str, Value], fixed: list[Outcome]
    ) -> Markup:
        has_ring = any(
            point.counts.get("peak_ring") or _overflows(point) > 0 for c in self.curves for point in c.points.values()
        )
        has_ring |= self.axis == CAPACITY
        head, beneath = drawing.legend_height(len(self.looks), 2), OVERFLOW_PT * has_ring
        figure = drawing.canvas(WIDTH, head + RATIO_PT + beneath + FOOT_PT)
        drawing.legend(figure, self.looks, 2, 24)
        axes = drawing.place(figure, LEFT_PT, head, 4, beneath + FOOT_PT)
        ratios = [*limits, *(each.estimate.ratio for each in fixed)]
        drawing.ratio_axis(axes, "y", (min(ratios) / 1.02, max(ratios) * 1.02), noise_band)
        for curve in self.curves:
            self._ratios(axes, curve, marked.get(curve.strategy))
        for each in fixed:
            axes.axhline(each.estimate.ratio, color=drawing.GREY, linewidth=0.8, linestyle=":")
            name = drawing.label(each.cell.title, 24)
            axes.text(self.ends[1], each.estimate.ratio, name, ha="right", va="bottom", color=drawing.GREY, size=7)
        if has_ring:
            axes.set(xlim=self.ends, xticks=[])
            axes = drawing.place(figure, LEFT_PT, head + RATIO_PT + 10, 4, FOOT_PT)
            self._overflows(axes)
        self._ticks(axes)
        return drawing.to_svg(figure)

    def _ratios(self, axes: Axes, curve: Curve, chosen: Value | None) -> None:
        look, xs = self.looks[curve.strategy], [self.positions[value] for value in curve.points]
        ratios, lows, highs = zip(*(point.estimate for point in curve.points.values()), strict=True)
        axes.fill_between(xs, lows, highs, color=look.colour, alpha=0.18, linewidth=0)
        self._line(axes, xs, ratios, look)
        for x, point in zip(xs, curve.points.values(), strict=True):
            if not point.has_ratio:
                axes.plot(x, 1, "x", color=drawing.FAILED, markersize=5)
        if chosen in curve.points:
            where = self.positions[chosen], curve.points[chosen].estimate.ratio
            axes.plot(*where, "o", markersize=9, markerfacecolor="none", color=drawing.INK, markeredgewidth=0.9)

    def _overflows(self, axes: Axes) -> None:
        for curve in self.curves:
            xs = [self.positions[value] for value in curve.points]
            self._line(
                axes, xs, [_overflows(point) for point in curve.points.values()], self.looks[curve.strategy], 0.7
            )
        axes.set_ylim(-0.1, 1.1)
        axes.set_yticks([0, 1], ["0", "100%"])
        axes.text(
            -0.02, 0.5, "overflow", transform=axes.transAxes, ha="right", va="center", color=drawing.GREY, size=6.5
        )

    def _line(self, axes: Axes, xs: Sequence[float], ys: Sequence[float], look: Look, scale: float = 1) -> None:
        """Each stretch between missing points is a unit of its own, so that a failed cell leaves a gap."""
        points = pd.DataFrame({"x": xs, "y": ys, "stretch": np.isnan(ys).cumsum()}).dropna()
        if len(points):
            sns.lineplot(
                points,
                x="x",
                y="y",
                units="stretch",
                estimator=None,
                color=look.colour,
                marker=look.marker,
                markersize=4 * scale,
                markeredgewidth=0,
                linewidth=1.3 * scale,
                legend=False,
                ax=axes,
            )
        axes.set(xlabel="", ylabel="")

    def _ticks(self, axes: Axes) -> None:
        """As many as fit without touching."""
        kept: dict[float, str] = {}
        per_letter = 4.6 * (self.ends[1] - self.ends[0]) / (WIDTH - LEFT_PT)
        free = -math.inf
        for value, x in sorted(self.positions.items(), key=lambda pair: pair[1]):
            text = drawing.label(words.setting(value), 14)
            if x - len(text) * per_letter / 2 >= free:
                kept[x], free = text, x + (len(text) / 2 + 0.5) * per_letter
        axes.set(xlim=self.ends, xlabel=self.axis)
        axes.set_xticks(list(kept), list(kept.values()), size=7)
        axes.xaxis.grid(False)


def _positions(values: list[Value]) -> list[float]:
    """Log-2 for sizes, linear for shares and anything that reaches zero, and evenly spaced for words."""
    numbers = [value for value in values if not isinstance(value, str)]
    if len(numbers) < len(values):
        return list(range(len(values)))
    return [math.log2(number) for number in numbers] if min(numbers) >= 1 else numbers
