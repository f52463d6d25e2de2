"""From plots to inline SVG, whose text stays text and whose colours follow the page's theme."""

import io
import re
import warnings
from collections.abc import Sequence

import matplotlib as mpl
import seaborn as sns
from matplotlib.figure import Figure

from dropbench.reports.plots import Bars, Curves, Dots, Nights, Plot
from dropbench.reports.render.charts.canvas import FONT_PX, NARROW_PX, PAINT, TICK_FONT_PX, WIDE_PX
from dropbench.reports.render.charts.ladders import draw_bars, draw_dots
from dropbench.reports.render.charts.panels import draw_curves, draw_nights

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dropbench",
    "text.parse_math": False,
    "path.simplify": False,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": FONT_PX,
    "text.color": PAINT["ink"],
    "grid.linewidth": 0.8,
    "grid.color": PAINT["rule"],
    "axes.facecolor": "none",
    "axes.labelcolor": PAINT["soft"],
    "figure.facecolor": "none",
    **{f"axes.spines.{side}": False for side in ("top", "right", "left", "bottom")},
    **{f"{axis}tick.color": PAINT["soft"] for axis in "xy"},
    **{f"{axis}tick.labelsize": TICK_FONT_PX for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
}
_VARIABLES = {paint: f"var(--{name})" for name, paint in PAINT.items()}


def svgs_of(plots: Sequence[Plot]) -> list[dict[str, str]]:
    """This changes matplotlib's settings for good, so it is for a process that does nothing else."""
    mpl.rcdefaults()
    sns.set_theme(style="whitegrid", rc=_STYLE)
    warnings.filterwarnings("ignore", "Glyph .* missing from")  # The browser draws them, in its own fonts.
    return [{width: _svg(figure) for width, figure in _figures(plot).items()} for plot in plots]


def _figures(plot: Plot) -> dict[str, Figure]:
    """A chart that spans the page is drawn twice, since shrinking it for a phone would shrink its text."""
    match plot:
        case Dots():
            return {"wide": draw_dots(plot, WIDE_PX), "narrow": draw_dots(plot, NARROW_PX)}
        case Bars():
            return {"wide": draw_bars(plot, WIDE_PX), "narrow": draw_bars(plot, NARROW_PX)}
        case Curves():
            return {"panel": draw_curves(plot)}
        case Nights():
            return {"panel": draw_nights(plot)}


def _svg(figure: Figure) -> str:
    """matplotlib escapes all text, so whatever stands in angle brackets is a tag."""
    file = io.StringIO()
    figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = file.getvalue()
    return re.sub(r"(<[^>]*>)(?:\n *(?=<))?", lambda match: _trimmed(match[1]), svg[svg.index("<svg") :])


def _trimmed(tag: str) -> str:
    """Groups lose their ids, which would repeat from chart to chart, and lengths keep one decimal."""
    if tag.startswith("<g id="):
        return "<g>"
    tag = re.sub(r"(?<=: )#[0-9a-f]{6}", lambda paint: _VARIABLES.get(paint[0], paint[0]), tag)
    return re.sub(r'(?<= d=")[^"]*', lambda path: re.sub(r"(?<=\.\d)\d+|\s+(?=[A-Za-z])", "", path[0]), tag)
