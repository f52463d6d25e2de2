"""Charts with one mark to a line: its label on the left, and its figure on the right.

seaborn is handed our intervals, since its own would count every sample as independent.
"""

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

import seaborn as sns
from matplotlib.figure import Figure

from dropbench.reports import words
from dropbench.reports.plots import Bar, Bars, Dot, Dots
from dropbench.reports.render.charts.canvas import PAINT, canvas, change_axis, limits_of, place, width_of, within_sight

LINE_PX, GAP_PX = 18, 8
FEW_MARKS, ROOMY_PX = 12, 24  # A chart with few marks gives each a taller line.
LABEL_SHARE = 0.3  # Of the width. Where a label needs more, each takes a line of its own.
BOLD_WIDTH = 1.15

Mark = TypeVar("Mark", Dot, Bar)


class _Ladder(Generic[Mark]):
    """A figure with all its words written, and axes in which `rungs` gives each mark's height."""

    def __init__(self, groups: Sequence[tuple[str, Sequence[Mark]]], width: int, foot: int) -> None:
        marks = [mark for _, own in groups for mark in own]
        left = max(width_of(mark.label) for mark in marks) + GAP_PX
        labels_fit = left <= LABEL_SHARE * width
        right = max(width_of(mark.text) for mark in marks) + GAP_PX
        rung_px = ROOMY_PX if len(marks) <= FEW_MARKS else LINE_PX
        self.rungs: list[tuple[float, Mark]] = []
        headings, labels, y = [], [], 0.0
        for title, own in groups:
            y += GAP_PX / 2
            for line in _wrapped(title, width / BOLD_WIDTH):
                headings.append((y + LINE_PX / 2, line))
                y += LINE_PX
            for mark in own:
                for line in _wrapped(mark.label, width):
                    labels.append((y + (rung_px if labels_fit else LINE_PX) / 2, line))
                    y += 0 if labels_fit else LINE_PX
                self.rungs.append((y + rung_px / 2, mark))
                y += rung_px
            y += GAP_PX / 2
        self.figure = canvas(width, y + foot)
        self.axes = place(self.figure, left if labels_fit else 2 * GAP_PX, 0, right, foot)
        self.axes.set_ylim(y, 0)
        across = self.axes.get_yaxis_transform()
        self.axes.hlines([y for y, _ in self.rungs], 0, 1, PAINT["rule"], linewidth=0.6, zorder=0.5, transform=across)
        self._height = y + foot
        for y, line in headings:
            self._write(0, y, line, weight="bold", bbox={"color": PAINT["paper"], "pad": 1, "linewidth": 0})
        for y, line in labels:
            self._write(0, y, line, bbox=None if labels_fit else {"color": PAINT["paper"], "pad": 1, "linewidth": 0})
        for y, mark in self.rungs:
            self._write(1, y, mark.text, ha="right")

    def _write(self, x: float, y: float, text: str, **style: object) -> None:
        self.figure.text(x, 1 - y / self._height, text, va="center_baseline", **style)  # type: ignore[arg-type]


def _wrapped(text: str, width: float) -> list[str]:
    """Broken at a space where there is one, and elsewhere if there is not."""
    lines, rest = [], words.short(words.printable(text), 2 * words.MAX_TITLE)
    while rest:
        end = next(end for end in range(len(rest), 0, -1) if width_of(rest[:end]) <= width)
        if end < len(rest) and " " in rest[1 : end + 1]:
            end = rest.rindex(" ", 1, end + 1)
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return lines


def draw_dots(plot: Dots, width: int) -> Figure:
    ladder = _Ladder(plot.groups, width, foot=38)
    axes, rungs = ladder.axes, [(y, dot) for y, dot in ladder.rungs if not math.isnan(dot.estimate.ratio)]
    ends = [end for _, dot in rungs for end in within_sight(dot.estimate)]
    cloud = [
        (ratio, y, PAINT[dot.look.colour])
        for y, dot in rungs
        for ratio in dot.cloud
        if 0.5 < ratio / dot.estimate.ratio < 2
    ]
    low, high = limits_of([*ends, *(ratio for ratio, _, _ in cloud)], plot.noise_band)
    if cloud:
        xs, ys, paints = zip(*cloud, strict=True)
        axes.scatter(xs, ys, 90, paints, marker="|", linewidths=1, alpha=0.35)
    for look in dict.fromkeys(dot.look for _, dot in rungs):
        ys, estimates = zip(*((y, dot.estimate) for y, dot in rungs if dot.look == look), strict=True)
        ratios, lows, highs = zip(*estimates, strict=True)
        paint = PAINT[look.colour]
        axes.hlines(ys, lows, highs, paint, linewidth=2)
        sns.scatterplot(x=ratios, y=ys, color=paint, marker=look.marker, s=50, linewidth=0, zorder=3, ax=axes)
    for y, dot in rungs:  # An arrowhead shows where an interval goes on beyond the axis.
        for is_beyond, x, arrow in ((dot.estimate.low < low, low, "3"), (dot.estimate.high > high, high, "4")):
            if is_beyond:
                axes.plot(x, y, arrow, color=PAINT[dot.look.colour], markersize=10, clip_on=False)
    change_axis(axes, "x", (low, high), plot.noise_band, most_ticks=max(3, int(axes.bbox.width // 48)))
    for text, x, side in (("← less time", 0, "left"), ("more time →", 1, "right")):
        axes.annotate(text, (x, 0), (0, -32), "axes fraction", "offset points", ha=side, color=PAINT["soft"])
    return ladder.figure


def draw_bars(plot: Bars, width: int) -> Figure:
    ladder = _Ladder(plot.groups, width, foot=0)
    ys, bars = zip(*ladder.rungs, strict=True)
    lengths = [bar.length for bar in bars]
    ladder.axes.barh(ys, lengths, LINE_PX * 0.7, color=[PAINT[bar.look.colour] for bar in bars], linewidth=0)
    ladder.axes.set_xlim(0, max(lengths) or 1)
    return ladder.figure
