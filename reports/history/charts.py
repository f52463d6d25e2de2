"""The panels of a history. Each kind of mark is one path, which keeps a year of a hundred cases small."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import fmean, median

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dropbench.reports.document import Chart
from dropbench.reports.history.answer import Review, remark
from dropbench.reports.render import drawing
from dropbench.results.history.series import Series
from dropbench.results.records import OK

MAX_PANELS, MAX_NIGHTS = 110, 366
WIDTH, HEIGHT = 270, 96
STANDARD_ERRORS = 2  # Either side of a night's point.


class Panels:
    """The latest nights, all on one axis."""

    def __init__(self, review: Review) -> None:
        self.review, self.nights = review, review.history.nights
        self.start = max(0, len(self.nights) - MAX_NIGHTS)
        # A night is a step and a missing one is a gap, however many were run on one day.
        days = (round((new.added - old.added).total_seconds() / 86400) for old, new in pairwise(self.nights))
        self.xs = list(accumulate((max(1, gap) for gap in days), initial=0))
        self.span = max(self.xs[-1] - self.xs[self.start], 6)
        self.dot_pt = float(np.clip(220 / self.span, 1.3, 4))

    def charts(self) -> list[Chart]:
        """The control comes right after the changed cases."""
        series = [each for each in self.review.series if each.points[-1].number >= self.start][:MAX_PANELS]
        looks = drawing.looks(sorted({each.strategy for each in series}, key=lambda title: title != "deque"))
        charts = [self._series(each, looks[each.strategy].colour) for each in series]
        charts.insert(sum(bool(self.review.recent(each)) for each in series), self._control())
        return charts

    def _series(self, series: Series, colour: str) -> Chart:
        marks = []
        for index, segment in enumerate(series.segments.values()):
            zero = segment.levels[0]
            marks += [
                (point.number, index, math.log(point.cell.ratio or 1) - zero, point.cell.error or 0, level - zero)
                for point, level in zip(segment.points, segment.levels, strict=True)
                if point.number >= self.start
            ]
        numbers, segments, logs, errors, levels = np.array(sorted(marks)).reshape(-1, 5).T
        xs, reach = np.take(self.xs, numbers.astype(int)), STANDARD_ERRORS * errors
        figure, axes = self._axes(np.exp([*logs, *levels]).tolist(), series.points[-1].night.noise_band)
        _strokes(axes, xs, np.exp(logs - reach), xs, np.exp(logs + reach), colour, self.dot_pt / 3, 0.35)
        self._dots(axes, xs, np.exp(logs), colour)
        _steps(axes, xs, np.exp(levels), segments)
        self._breaks(axes, xs, segments)
        failed = [self.xs[p.number] for p in series.points if p.cell.status != OK and p.number >= self.start]
        axes.plot(
            failed, [0.05] * len(failed), "x", color=drawing.FAILED, markersize=4, transform=axes.get_xaxis_transform()
        )
        recent = self.review.recent(series)
        return Chart(drawing.to_svg(figure), series.title, remark(recent[0]) if recent else self.review.state(series))

    def _control(self) -> Chart:
        """Its raw time over its usual one under the same conditions, averaged over the workloads."""
        times: dict[tuple[object, ...], dict[int, float]] = defaultdict(dict)
        for number, night in enumerate(self.nights[self.start :], self.start):
            for case in night.cases:
                if case.control_ns:
                    key = case.workload, case.allocator, case.measure, frozenset(case.conditions.items())
                    times[key][number] = math.log(case.control_ns)
        by_night = defaultdict(list)
        for own in times.values():
            usual = median(own.values())
            for number, log_time in own.items():
                by_night[self.xs[number]].append(log_time - usual)
        ratios = [math.exp(fmean(logs)) for logs in by_night.values()]
        figure, axes = self._axes(ratios, self.nights[-1].noise_band)
        self._dots(axes, np.array(list(by_night)), np.array(ratios), drawing.GREY)
        return Chart(drawing.to_svg(figure), "The machine", "raw time of the control, a frozen loop")

    def _axes(self, ratios: Sequence[float], noise_band: float) -> tuple[Figure, Axes]:
        figure = drawing.canvas(WIDTH, HEIGHT)
        axes = drawing.place(figure, 32, 4, 4, 16)
        drawing.ratio_axis(axes, "y", drawing.log_limits(ratios), noise_band)
        first = self.xs[self.start]
        axes.set_xlim(first - self.span * 0.07, first + self.span * 1.07)
        ticks: dict[str, int] = {}
        free = -math.inf
        same_day = self.nights[self.start].added.date() == self.nights[-1].added.date()
        for night, x in zip(self.nights[self.start :], self.xs[self.start :], strict=True):
            text = f"{night.added:%H:%M}" if same_day else f"{night.added.day} {night.added:%b}"
            if x >= free and text not in ticks:
                ticks[text], free = x, x + self.span / 4.2
        axes.set_xticks(list(ticks.values()), list(ticks), size=7)
        axes.xaxis.grid(False)
        return figure, axes

    def _dots(self, axes: Axes, xs: drawing.Floats, ys: drawing.Floats, colour: str) -> None:
        _strokes(axes, xs, ys, xs, ys, colour, self.dot_pt, 1)

    def _breaks(self, axes: Axes, xs: drawing.Floats, segments: drawing.Floats) -> None:
        at, (low, high) = xs[1:][np.diff(segments) != 0] - 0.5, axes.get_ylim()
        _strokes(axes, at, np.full(len(at), low), at, np.full(len(at), high), drawing.GREY, 0.6, 0.7)


def _strokes(
    axes: Axes,
    x0: drawing.Floats,
    y0: drawing.Floats,
    x1: drawing.Floats,
    y1: drawing.Floats,
    colour: str,
    width: float,
    alpha: float,
) -> None:
    """With round caps, so that a stroke of no length is a dot."""
    gaps = np.full(len(x0), math.nan)
    xs, ys = (np.column_stack([start, end, gaps]).ravel() for start, end in ((x0, x1), (y0, y1)))
    axes.plot(xs, ys, color=colour, linewidth=width, alpha=alpha, solid_capstyle="round", snap=False)


def _steps(axes: Axes, xs: drawing.Floats, levels: drawing.Floats, segments: drawing.Floats) -> None:
    """The fitted level, from half a night before each point to half after, and broken between segments."""
    line: list[tuple[float, float]] = []
    for index, (x, level) in enumerate(zip(xs, levels, strict=True)):
        joins = index > 0 and segments[index] == segments[index - 1] and x - xs[index - 1] == 1
        if joins and level == levels[index - 1]:
            line[-1] = x + 0.5, level
        else:
            line += [(math.nan, math.nan)] * (not joins) + [(x - 0.5, level), (x + 0.5, level)]
    axes.plot(*np.reshape(line, (-1, 2)).T, color=drawing.INK, linewidth=0.9, solid_capstyle="butt")
