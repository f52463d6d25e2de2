"""What all charts share: the look, the ratio axis, and the way to inline SVG.

Layouts are set by hand, since matplotlib's automatic ones cost more than the drawing. Charts are
narrow, so that a phone shows them whole, and their text stays text.
"""

import io
import math
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np
import seaborn as sns
from markupsafe import Markup
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from dropbench.reports import words
from dropbench.results.statistics import Estimate

INK, GREY, BAND, RULE, FAILED = "#1b1f24", "#6b7480", "#e6e9ed", "#eef0f3", "#c0262d"
FASTER, SLOWER = "#0b62a4", "#b4480b"
MIN_REACH = 1.12  # Of a ratio axis either side of 1, so that noise looks small.

Floats = NDArray[np.float64]


class Look(NamedTuple):
    colour: str
    marker: str


NEUTRAL = Look(GREY, "X")
# Okabe and Ito's colours, without the yellow that vanishes on white, and two of Tol's.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255"]
_MARKERS = ["o", "s", "D", "^", "v", "P", "<", ">"]


def looks(titles: Iterable[str]) -> dict[str, Look]:
    """A title's hash picks its look, so that it keeps it from page to page unless another has taken it."""
    slots: dict[str, int] = {}
    for title in dict.fromkeys(titles):
        slot = (zlib.crc32(title.encode()) - zlib.crc32(b"deque")) % len(_COLOURS)
        while slot in slots.values():
            slot += 1
        slots[title] = slot
    size = len(_COLOURS)
    return {title: Look(_COLOURS[n % size], _MARKERS[(n + n // size) % size]) for title, n in slots.items()}


@contextmanager
def styled() -> Iterator[None]:
    """Charts are made inside this, which leaves the caller's own matplotlib settings alone."""
    own = {
        "svg.fonttype": "none",
        "svg.hashsalt": "dropbench",
        "text.parse_math": False,
        "path.simplify": False,
        "font.size": 8,
        "text.color": INK,
        "grid.color": RULE,
        "axes.edgecolor": "#c5cad1",
        "axes.labelcolor": GREY,
        "axes.formatter.useoffset": False,
        **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
        **{f"{axis}tick.color": GREY for axis in "xy"},
    }
    with (
        style.context(["default", dict(sns.axes_style("whitegrid")), {"font.sans-serif": ["DejaVu Sans"]}, own]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # The browser draws them, in its fonts.
        yield


def canvas(width_pt: float, height_pt: float) -> Figure:
    return Figure((width_pt / 72, height_pt / 72))


def place(figure: Figure, left: float, top: float, right: float, bottom: float) -> Axes:
    """Axes with these margins, in points."""
    width, height = figure.get_size_inches() * 72
    return figure.add_axes((left / width, bottom / height, 1 - (left + right) / width, 1 - (top + bottom) / height))


def label(title: str, length: int) -> str:
    return words.short(words.printable(title), length)


def legend(figure: Figure, named: dict[str, Look], columns: int, length: int) -> None:
    handles = [
        Line2D([], [], color=look.colour, marker=look.marker, markersize=4, linewidth=0) for look in named.values()
    ]
    figure.legend(
        handles,
        [f" {label(title, length)}" for title in named],
        loc="upper left",
        ncols=columns,
        frameon=False,
        borderpad=0,
        borderaxespad=0.2,
        handletextpad=0,
        handlelength=1,
        labelspacing=0.4,
    )


def legend_height(entries: int, columns: int) -> float:
    return 12 * math.ceil(entries / columns) + 4


def within_sight(found: Estimate) -> tuple[float, float]:
    """The part of an interval that an axis makes room for: a wild one would squash all the others."""
    if not found.has_bounds:
        return found.ratio, found.ratio
    return max(found.low, found.ratio / 2), min(found.high, found.ratio * 2)


def log_limits(ratios: Iterable[float], centre: float = 1, reach: float = MIN_REACH) -> tuple[float, float]:
    known = [ratio for ratio in ratios if 0 < ratio < math.inf]
    low, high = min([centre / reach, *known]), max([centre * reach, *known])
    margin = (high / low) ** 0.06
    return low / margin, high * margin


def log_axis(axes: Axes, which: Literal["x", "y"], limits: tuple[float, float], unit: str = "x", most: int = 7) -> None:
    """A log scale, with ticks at round numbers."""
    axes.set(**{f"{which}scale": "log", f"{which}lim": limits})
    ticks = _round_ticks(*limits, most)
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_ticks(ticks, [f"{tick:,.6g}{unit}" for tick in ticks])
    axis.set_minor_locator(ticker.NullLocator())


def _round_ticks(low: float, high: float, most: int) -> list[float]:
    if high / low < 2.5:
        even = ticker.MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
        return [tick for tick in map(float, even) if low <= tick <= high]
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 3, 5), (1, 2, 5), (1, 3), (1,)):
        ticks = [tick for decade in decades for step in steps if low <= (tick := step * 10.0**decade) <= high]
        if len(ticks) <= most:
            break
    return ticks[:: math.ceil(len(ticks) / most)]


def ratio_axis(axes: Axes, which: Literal["x", "y"], limits: tuple[float, float], noise_band: float) -> None:
    """With the baseline at 1x, its noise band, and the words for either side."""
    log_axis(axes, which, limits, most=7 if which == "x" else 5)
    span, line = (axes.axvspan, axes.axvline) if which == "x" else (axes.axhspan, axes.axhline)
    span(1 / (1 + noise_band), 1 + noise_band, color=BAND, linewidth=0, zorder=0.6)
    line(1, color=GREY, linewidth=0.8, zorder=1)
    if which == "x":
        for text, x, side in (("← faster", 0, "left"), ("slower →", 1, "right")):
            axes.annotate(text, (x, 0), (0, -22), "axes fraction", "offset points", ha=side, va="center", color=GREY)
    else:
        for text, y, side in (("faster", 0.01, "bottom"), ("slower", 1, "top")):
            axes.text(0.01, y, text, transform=axes.transAxes, va=side, color=GREY, size=7)


def to_svg(figure: Figure) -> Markup:
    """matplotlib escapes all text. Groups lose their ids, which would repeat from chart to chart."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    svg = re.sub(r'(?<=<g) id="[^"]*"|(?<=>)\n *(?=<)', "", svg[svg.index("<svg") :])
    return Markup(re.sub(r'(?<=<path d=")[^"]{1000,}', _shortened, svg))


def _shortened(path: re.Match[str]) -> str:
    """A long path, to a tenth of a point, which halves its bytes."""
    return re.sub(r"(?<=\.\d)\d+|\s+(?=[A-Za-z])|(?<=[A-Za-z]) ", "", path[0])
