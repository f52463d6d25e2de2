"""Small charts that stand side by side: a sweep's curves, and a history's nights."""

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from dropbench.reports import words
from dropbench.reports.plots import Curves, Look, Nights
from dropbench.reports.render.charts.canvas import (
    NARROW_PX,
    PAINT,
    TICK_FONT_PX,
    Limits,
    canvas,
    change_axis,
    limits_of,
    place,
    spaced_ticks,
    width_of,
    within_sight,
)

LEFT_PX, EDGE_PX = 46, 8
CURVES_PX, OVERFLOW_PX, NIGHTS_PX, TICKS_PX, NAME_PX = 150, 62, 100, 20, 16


def draw_curves(plot: Curves) -> Figure:
    beneath = OVERFLOW_PX if any(line.overflows for line in plot.lines) else 0
    foot = TICKS_PX + NAME_PX
    figure = canvas(NARROW_PX, CURVES_PX + beneath + foot)
    axes = place(figure, LEFT_PX, EDGE_PX, EDGE_PX, beneath + foot)
    for line in plot.lines:
        xs, paint = list(line.points), PAINT[line.look.colour]
        ratios, lows, highs = zip(*line.points.values(), strict=True)
        axes.fill_between(xs, lows, highs, color=paint, alpha=0.2, linewidth=0)
        _curve(axes, xs, ratios, line.look)
        _crosses(axes, [x for x, ratio in zip(xs, ratios, strict=True) if math.isnan(ratio)])
        if line.circled is not None:
            where = line.circled, line.points[line.circled].ratio
            axes.plot(*where, "o", markersize=13, markerfacecolor="none", color=PAINT["ink"], clip_on=False)
    for level in plot.levels:
        axes.axhline(level, color=PAINT["soft"], linewidth=1, linestyle=":")
    ends = [end for found in plot.in_view for end in within_sight(found)]
    _changes_upward(axes, [*ends, *plot.levels], plot.noise_band, most_ticks=6)
    axes.set_xlim(_span(plot.ticks))
    if beneath:
        axes = place(figure, axes.bbox.x0, CURVES_PX + 24, EDGE_PX, foot)
        for line in filter(lambda line: line.overflows, plot.lines):
            _curve(axes, list(line.points), line.overflows, line.look, scale=0.7)
        axes.set(xlim=_span(plot.ticks), ylim=(-0.1, 1.1))
        axes.set_yticks([0, 1], ["0", "100%"])
        axes.text(0, 1.1, "Overflows", transform=axes.transAxes, color=PAINT["soft"], size=TICK_FONT_PX)
    spaced_ticks(axes, {x: words.short(words.printable(text), 14) for x, text in plot.ticks.items()})
    figure.text(0.55, 4 / figure.bbox.height, plot.axis, ha="center", color=PAINT["soft"])
    return figure


def draw_nights(plot: Nights) -> Figure:
    """Each kind of mark is one path, which keeps a year of a hundred cases small."""
    figure = canvas(NARROW_PX, NIGHTS_PX + TICKS_PX)
    axes = place(figure, LEFT_PX, EDGE_PX, EDGE_PX, TICKS_PX)
    xs, paint = list(plot.points), PAINT[plot.look.colour]
    ratios, lows, highs = np.reshape(list(plot.points.values()), (-1, 3)).T
    level_xs, levels = np.reshape(plot.level, (-1, 2)).T
    first, last = _span(plot.ticks, least=6)
    dot = float(np.clip(300 / (last - first), 1.8, 6))
    low, high = _changes_upward(axes, [*ratios, *lows, *highs, *levels], plot.noise_band, most_ticks=4)
    _strokes(axes, plot.breaks, low, high, color=PAINT["soft"], linewidth=1, linestyle="--")
    _strokes(axes, xs, lows, highs, color=paint, linewidth=dot / 3, alpha=0.45)
    _strokes(axes, xs, ratios, ratios, color=paint, linewidth=dot)
    axes.plot(level_xs, levels, color=PAINT["ink"], linewidth=1.1, solid_capstyle="butt")
    _crosses(axes, plot.failures)
    axes.set_xlim(first, last)
    spaced_ticks(axes, plot.ticks)
    return figure


def _changes_upward(axes: Axes, ratios: Iterable[float], noise_band: float, most_ticks: int) -> Limits:
    """The axes give way on the left if their labels need more room."""
    limits = limits_of(ratios, noise_band)
    change_axis(axes, "y", limits, noise_band, most_ticks)
    labels = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    left = max(LEFT_PX, 4 + max(map(width_of, labels))) / NARROW_PX
    box = axes.get_position()
    axes.set_position((left, box.y0, box.x1 - left, box.height))
    return limits


def _span(xs: Collection[float], least: float = 0) -> Limits:
    width = max(max(xs) - min(xs), least) or 1
    return min(xs) - 0.07 * width, min(xs) + 1.07 * width


def _curve(axes: Axes, xs: Sequence[float], ys: Sequence[float], look: Look, scale: float = 1) -> None:
    """Each stretch between missing points is a line of its own, so that a failed cell leaves a gap."""
    points = pd.DataFrame({"x": xs, "y": ys})
    for _, stretch in points.dropna().groupby(points["y"].isna().cumsum()):
        sns.lineplot(
            x=stretch["x"].to_numpy(),
            y=stretch["y"].to_numpy(),
            estimator=None,
            color=PAINT[look.colour],
            marker=look.marker,
            markersize=5.5 * scale,
            markeredgewidth=0,
            linewidth=1.7 * scale,
            ax=axes,
        )


def _crosses(axes: Axes, xs: Sequence[float]) -> None:
    axes.plot(xs, [0.06] * len(xs), "x", color=PAINT["failed"], markersize=6, transform=axes.get_xaxis_transform())


def _strokes(axes: Axes, xs: Sequence[float], starts: ArrayLike, ends: ArrayLike, **style: str | float) -> None:
    """Upright, and with round caps, so that a stroke of no length is a dot."""
    ys = np.column_stack(np.broadcast_arrays(starts, ends, np.full(len(xs), math.nan)))
    axes.plot(np.repeat(xs, 3), ys.ravel(), solid_capstyle="round", snap=False, **style)  # type: ignore[arg-type]
