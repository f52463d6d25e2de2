"""What all charts share: their sizes, their paints, and the axis of changes in time.

Layouts are set by hand, since matplotlib's automatic ones cost more than the drawing. A point of a figure is shown
as about one pixel. Text is measured in DejaVu Sans, which is wider than the fonts that browsers use in its place.
"""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Literal

from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import LoadFlags

from dropbench.reports.plots import COLOURS
from dropbench.results.statistics import Estimate

WIDE_PX, NARROW_PX, FONT_PX = 832, 360, 12
TICK_FONT_PX, TICK_GAP_PX = 11, 5
# Stand-ins, each of which becomes the variable of that name in page.css.
_PAINTS = ["paper", "ink", "soft", "rule", "band", "failed", *(f"series-{n}" for n in range(COLOURS))]
PAINT = {name: f"#0101{number:02x}" for number, name in enumerate(_PAINTS)}

Limits = tuple[float, float]


def canvas(width: float, height: float) -> Figure:
    return Figure((width / 72, height / 72), dpi=72)


def place(figure: Figure, left: float, top: float, right: float, bottom: float) -> Axes:
    """Axes with these margins."""
    width, height = figure.bbox.size
    axes = figure.add_axes((left / width, bottom / height, 1 - (left + right) / width, 1 - (top + bottom) / height))
    axes.set(xticks=[], yticks=[])  # seaborn would otherwise have automatic ones made, which is slow.
    return axes


@cache
def _letter_width(letter: str) -> float:
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    if not font.get_char_index(ord(letter)) or unicodedata.east_asian_width(letter) == "W":
        return 1.3 * FONT_PX
    font.set_size(FONT_PX, 72)
    return font.load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 65536


def width_of(text: str) -> float:
    return sum(map(_letter_width, text))


def within_sight(found: Estimate) -> Limits:
    """The part of an interval that an axis makes room for: a wild one would squash all the others."""
    if not found.has_bounds:
        return found.ratio, found.ratio
    return max(found.low, found.ratio / 2), min(found.high, found.ratio * 2)


def limits_of(ratios: Iterable[float], noise_band: float) -> Limits:
    """At least three noise bands either side of the baseline, so that noise looks small."""
    reach = 1 + 3 * max(noise_band, 0.005)
    known = [1 / reach, reach, *(ratio for ratio in ratios if 0 < ratio < math.inf)]
    margin = (max(known) / min(known)) ** 0.06
    return min(known) / margin, max(known) * margin


def change_axis(axes: Axes, which: Literal["x", "y"], limits: Limits, noise_band: float, most_ticks: int) -> None:
    """Logarithmic, so that half the time and twice the time lie equally far from the baseline."""
    axes.set(**{f"{which}scale": "log", f"{which}lim": limits})
    axis, span, line = (
        (axes.xaxis, axes.axvspan, axes.axvline) if which == "x" else (axes.yaxis, axes.axhspan, axes.axhline)
    )
    ticks = _round_ticks(*limits, most_ticks)
    if which == "x":
        ticks = _with_room(axes, ticks)
    axis.set_ticks(ticks, [_tick_label(tick) for tick in ticks])
    axis.set_minor_locator(ticker.NullLocator())
    span(1 / (1 + noise_band), 1 + noise_band, color=PAINT["band"], linewidth=0, zorder=0.4)
    line(1, color=PAINT["soft"], linewidth=1, zorder=1)


def _tick_label(ratio: float) -> str:
    return "0" if math.isclose(ratio, 1) else f"{100 * (ratio - 1):+,.10g}%"


def _extent(axes: Axes, x: float, text: str) -> Limits:
    """Where a tick's label starts and ends in the figure."""
    centre, half = axes.transData.transform((x, 1))[0], width_of(text) * TICK_FONT_PX / FONT_PX / 2
    return centre - half, centre + half


def _with_room(axes: Axes, ticks: list[float]) -> list[float]:
    """Those whose labels neither touch nor leave the figure. The nearer to the baseline, the sooner one is kept."""
    kept: dict[float, Limits] = {}
    for tick in sorted(ticks, key=lambda tick: abs(math.log(tick))):
        start, end = _extent(axes, tick, _tick_label(tick))
        is_apart = all(end + TICK_GAP_PX <= left or right + TICK_GAP_PX <= start for left, right in kept.values())
        if is_apart and start >= 0 and end <= axes.figure.bbox.width:
            kept[tick] = start, end
    return sorted(kept)


def _round_ticks(low: float, high: float, most: int) -> list[float]:
    if high / low < 4:
        even = ticker.MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low - 1, high - 1)
        return [1 + tick for tick in map(float, even) if low <= 1 + tick <= high]
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 3, 5), (1, 2, 5), (1, 3), (1,)):
        ticks = [tick for decade in decades for step in steps if low <= (tick := step * 10.0**decade) <= high]
        if len(ticks) <= most:
            break
    stride = math.ceil(len(ticks) / most)
    return ticks[ticks.index(1) % stride :: stride]


def spaced_ticks(axes: Axes, ticks: Mapping[float, str]) -> None:
    """As many of these along the bottom as fit, without touching or leaving the figure."""
    kept: dict[float, str] = {}
    free, edge = 0.0, axes.figure.bbox.width
    for x, text in sorted(ticks.items()):
        start, end = _extent(axes, x, text)
        if free <= start and end <= edge and text not in kept.values():
            kept[x], free = text, end + (3 * TICK_GAP_PX if " " in text else TICK_GAP_PX)
    axes.set_xticks(list(kept), list(kept.values()))
    axes.xaxis.grid(False)
