"""The charts of a comparison. They are handed our intervals: seaborn's would count every sample as independent."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from dropbench.reports import words
from dropbench.reports.comparison.answer import MEAN, Entrant, entrants_of
from dropbench.reports.document import Chart, Section, Table
from dropbench.reports.notes import headings
from dropbench.reports.render import drawing
from dropbench.reports.render.drawing import Look
from dropbench.results.outcomes import Outcomes
from dropbench.results.statistics import Estimate

MAX_DOTTED = 3  # Strategies beside the baseline, on a typical row. With more, a heat map leads.
MAX_ROWS, MAX_COLUMNS, MAX_STRIPS = 40, 16, 60
WIDTH, TITLE_LENGTH = 360, 64
TITLE_PT, LINE_PT, GAP_PT = 14, 9, 4


class Mark(NamedTuple):
    """One strategy on one row of a chart."""

    strategy: str
    estimate: Estimate
    verdict: str = ""
    status: str = ""  # Shown where there is no ratio.
    workers: Sequence[float] = ()


Rows = list[tuple[str, list[Mark]]]


def lead_section(outcomes: Outcomes, table: Table) -> Section:
    entrants = entrants_of(outcomes)
    if not any(entrant.rated for entrant in entrants):
        return _times_section(outcomes, table)
    shown = sorted(entrants, key=lambda entrant: entrant.mean.ratio if entrant.rated else math.inf)[:MAX_COLUMNS]
    shown = [entrant for entrant in entrants if entrant in shown]
    rows = _rows(outcomes, shown)
    cut = len(rows) > MAX_ROWS or len(shown) < len(entrants)
    rows = _most_changed(rows, MAX_ROWS)
    if any(len(entrant.rated) > 1 for entrant in shown):
        rows.append((MEAN, [Mark(each.title, each.mean) for each in shown if len(each.rated) > 1]))
    if len(rows) > 1 and median(len(marks) for _, marks in rows) > MAX_DOTTED:
        chart = _heat_map(rows, [entrant.title for entrant in shown], outcomes.band)
        how = "Each number is a time over the baseline's: blue is faster, and orange slower. Bold clears the noise."
    else:
        chart = _dots(rows, _looks(shown), outcomes.band)
        how = "Each dot is a time over the baseline's, with its interval. The grey band is noise."
    if outcomes.run.plan.settings.runner == "pyperf":
        how = "Each mark is a median time over the baseline's, taken at another moment."
    how += " The chart has the best strategies and the largest effects; the table has all." * cut
    return Section("Against the baseline", how, [chart], table)


def worker_section(outcomes: Outcomes) -> Iterator[Section]:
    entrants = entrants_of(outcomes)[:MAX_COLUMNS]
    rows = [(title, [mark for mark in marks if len(mark.workers)]) for title, marks in _rows(outcomes, entrants)]
    if not (rows := [row for row in rows if row[1]]):
        return
    kept = _most_changed(rows, MAX_STRIPS // max(len(marks) for _, marks in rows))
    spreads = [[ratio / mark.estimate.ratio for ratio in mark.workers] for _, marks in kept for mark in marks]
    named = _looks(entrants)
    figure, axes, placed = _ladder(kept, named)
    drawing.log_axis(axes, "x", drawing.log_limits(np.concatenate(spreads)))
    axes.axvline(1, color=drawing.GREY, linewidth=0.8, zorder=1)
    for (y, mark), spread in zip(placed, spreads, strict=True):
        look = named[mark.strategy]
        axes.plot(spread, [y] * len(spread), look.marker, color=look.colour, markersize=3.5, alpha=0.55, mew=0)
    how = (
        "Each dot is one fresh process: its ratio over that of all workers together. "
        "A wide strip is a noisy machine, and two clumps suggest luck in memory layout."
    )
    how += " Only the workloads with the largest effects are shown." * (len(kept) < len(rows))
    yield Section("Workers", how, [Chart(drawing.to_svg(figure))])


def _looks(entrants: list[Entrant]) -> dict[str, Look]:
    looks = drawing.looks(entrant.title for entrant in entrants if not entrant.is_bound)
    return {entrant.title: looks.get(entrant.title, drawing.NEUTRAL) for entrant in entrants}


def _rows(outcomes: Outcomes, entrants: list[Entrant]) -> Rows:
    marks: list[list[Mark]] = [[] for _ in outcomes.by_case]
    entered = {each.place: entrant for entrant in entrants for each in entrant.outcomes}
    for each in outcomes.all:
        if entrant := entered.get(each.place):
            logs = outcomes.log_ratios.get(each.place)
            status = "no baseline" if each.has_time else each.status
            workers = [] if logs is None else np.exp(logs.dropna()).tolist()
            verdict = "" if entrant.is_bound else each.verdict
            marks[each.place[0]].append(Mark(entrant.title, each.estimate, verdict, status, workers))
    return [(title, own) for title, own in zip(headings(outcomes), marks, strict=True) if own]


def _most_changed(rows: Rows, most: int) -> Rows:
    """In their own order. A row with a failure is the last to go."""

    def effect(index: int) -> float:
        ratios = [mark.estimate.ratio for mark in rows[index][1]]
        return max(math.inf if math.isnan(ratio) else abs(math.log(ratio)) for ratio in ratios)

    return [rows[index] for index in sorted(sorted(range(len(rows)), key=effect, reverse=True)[:most])]


def _ladder(rows: Rows, named: dict[str, Look]) -> tuple[Figure, Axes, list[tuple[float, Mark]]]:
    """Axes in which each row's title stands above its marks, and the height of each mark."""
    tops = np.cumsum([0, *(TITLE_PT + LINE_PT * len(marks) + GAP_PT for _, marks in rows)])
    columns = 4 if max(map(len, named)) <= 13 else 2
    head = drawing.legend_height(len(named), columns)
    figure = drawing.canvas(WIDTH, head + tops[-1] + 30)
    axes = drawing.place(figure, 4, head, 4, 30)
    axes.set(ylim=(tops[-1], 0), yticks=[])
    drawing.legend(figure, named, columns, 32)
    axes.hlines(tops[:-1], 0, 1, drawing.BAND, linewidth=0.7, transform=axes.get_yaxis_transform())
    placed = []
    for top, (title, marks) in zip(tops, rows, strict=False):
        _write(axes, top + TITLE_PT / 2 + 1, title, weight="bold" if title == MEAN else "normal")
        placed += [(top + TITLE_PT + LINE_PT * (line + 0.5), mark) for line, mark in enumerate(marks)]
    return figure, axes, placed


def _write(axes: Axes, y: float, text: str, colour: str = drawing.INK, weight: str = "normal") -> None:
    where = axes.get_yaxis_transform()
    axes.text(0, y, drawing.label(text, TITLE_LENGTH), transform=where, va="center", color=colour, weight=weight)


def _draw_dots(
    axes: Axes, placed: list[tuple[float, Mark]], named: dict[str, Look], shown: Callable[[float], str]
) -> None:
    left, right = axes.get_xlim()
    label_span = (right / left) ** 0.1
    for y, mark in placed:
        if math.isnan(mark.estimate.ratio):
            _write(axes, y, f"{words.short(mark.strategy, 30)}: {mark.status}", drawing.FAILED)
            continue
        ratio, low, high = mark.estimate
        # A label goes on the side away from the line at 1x, if there is room for it.
        fits_left, fits_right = (
            np.nanmin([ratio, low]) / label_span > left,
            np.nanmax([ratio, high]) * label_span < right,
        )
        side = 1 if not fits_left or (fits_right and ratio > 1) else -1
        end = np.nanmax([ratio, high]) if side > 0 else np.nanmin([ratio, low])
        colour = named[mark.strategy].colour
        axes.plot([low, high], [y, y], color=colour, linewidth=1.4)
        axes.annotate(
            shown(ratio),
            (end, y),
            (5 * side, 0),
            textcoords="offset points",
            va="center_baseline",
            ha="left" if side > 0 else "right",
            color=colour,
            size=7,
        )
    dots = pd.DataFrame([(mark.estimate.ratio, y, mark.strategy) for y, mark in placed], columns=["x", "y", "strategy"])
    sns.scatterplot(
        dots,
        x="x",
        y="y",
        hue="strategy",
        style="strategy",
        palette={title: look.colour for title, look in named.items()},
        markers={title: look.marker for title, look in named.items()},
        s=24,
        linewidth=0.4,
        legend=False,
        zorder=3,
        ax=axes,
    )
    axes.set(xlabel="", ylabel="")


def _dots(rows: Rows, named: dict[str, Look], noise_band: float) -> Chart:
    figure, axes, placed = _ladder(rows, named)
    low, high = drawing.log_limits(value for _, mark in placed for value in drawing.within_sight(mark.estimate))
    room = (high / low) ** 0.08  # For the labels.
    drawing.ratio_axis(axes, "x", (low / room, high * room), noise_band)
    _draw_dots(axes, placed, named, words.ratio)
    return Chart(drawing.to_svg(figure))


def _times_section(outcomes: Outcomes, table: Table) -> Section:
    """With nothing to compare, the times themselves, in whichever unit the first has."""
    timed = [each for each in outcomes.all if each.has_time and each.cell.role != "control"]
    timed = [each for each in timed if each.is_per_object == timed[0].is_per_object][:MAX_ROWS]
    if len(timed) < 2:
        return Section("Times", table=table)
    titles, rows = headings(outcomes), dict[str, list[Mark]]()
    for each in timed:
        time = each.per_object(each.elapsed_ns) if each.is_per_object else each.elapsed_ns / 1e6
        rows.setdefault(titles[each.place[0]], []).append(Mark(each.cell.title, Estimate(time, math.nan, math.nan)))
    named = drawing.looks(each.cell.title for each in timed)
    named |= {each.cell.title: Look(drawing.GREY, "o") for each in timed if each.cell.role == "baseline"}
    figure, axes, placed = _ladder(list(rows.items()), named)
    times = [mark.estimate.ratio for _, mark in placed]
    drawing.log_axis(axes, "x", drawing.log_limits(times, times[0]), unit="")
    _draw_dots(axes, placed, named, words.number)
    unit = "ns per object freed" if timed[0].is_per_object else "milliseconds"
    return Section("Times", f"Each dot is a median over workers, in {unit}.", [Chart(drawing.to_svg(figure))], table)


def _heat_map(rows: Rows, strategies: list[str], noise_band: float) -> Chart:
    grid = [[{mark.strategy: mark for mark in marks}.get(title) for title in strategies] for _, marks in rows]
    logs = np.log([[mark.estimate.ratio if mark else math.nan for mark in marks] for marks in grid])
    reach = max(math.log(1.5), 10 * noise_band, min(math.log(4), np.nanmax(np.abs(logs))))
    names = [drawing.label(title, 26) for title in strategies]
    titles = [drawing.label(title, 38) for title, _ in rows]
    left = 8 + 5 * max(map(len, titles))
    column = max(38, min(64, (480 - left) / len(names)))
    slanted = 5 * max(map(len, names)) > column
    top, right = (16 + 2.6 * max(map(len, names)), max(0, 4.4 * len(names[-1]) - column / 2)) if slanted else (16, 0)
    width = left + column * len(names) + right
    figure = drawing.canvas(width, top + 18 * len(rows))
    axes = drawing.place(figure, left, top, right, 0)
    colours = LinearSegmentedColormap.from_list("ratio", ["#5aa5dc", "#f4f5f7", "#ef9552"])
    sns.heatmap(
        logs,
        vmin=-reach,
        vmax=reach,
        cmap=colours,
        cbar=False,
        linewidths=1.5,
        xticklabels=False,
        yticklabels=False,
        ax=axes,
    )
    axes.xaxis.tick_top()
    axes.tick_params(length=0, labelcolor=drawing.INK)
    axes.set_xticks(
        np.arange(len(names)) + 0.5,
        names,
        rotation=30 * slanted,
        ha="left" if slanted else "center",
        rotation_mode="anchor",
    )
    axes.set_yticks(np.arange(len(rows)) + 0.5, titles)
    axes.grid(False)
    for (y, x), mark in np.ndenumerate(logs):
        if own := grid[y][x]:
            text, colour = (
                ("no time" if own.status != "no baseline" else "no ratio", drawing.FAILED)
                if math.isnan(mark)
                else (words.ratio(own.estimate.ratio), drawing.INK)
            )
            weight = "bold" if own.verdict in ("faster", "slower") else "normal"
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center_baseline", color=colour, weight=weight)
    return Chart(drawing.to_svg(figure), least_width_px=round(width * 1.2))
