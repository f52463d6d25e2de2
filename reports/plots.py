"""The kinds of chart, as plain data. Only render/charts/ knows how to draw them."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from dropbench.results.statistics import Estimate

COLOURS = 8  # Of series, in page.css.
MARKERS = {"o": "●", "s": "■", "D": "◆", "^": "▲", "v": "▼", "P": "✚", "X": "✖", "d": "♦"}


class Look(NamedTuple):
    colour: str  # The name of a variable in page.css, which gives it a value for each theme.
    marker: str  # As matplotlib names it.

    @property
    def glyph(self) -> str:
        return MARKERS[self.marker]


PLAIN, NEUTRAL = Look("series-1", "o"), Look("soft", "o")


def looks(titles: Iterable[str]) -> dict[str, Look]:
    """A title's hash picks its look, so that it keeps it from page to page unless another has taken it."""
    slots: dict[str, int] = {}
    for title in dict.fromkeys(titles):
        slot = zlib.crc32(title.encode(errors="replace")) % COLOURS
        while slot in slots.values():
            slot += 1
        slots[title] = slot
    markers = list(MARKERS)
    return {title: Look(f"series-{n % COLOURS}", markers[(n + n // COLOURS) % COLOURS]) for title, n in slots.items()}


class Dot(NamedTuple):
    label: str
    text: str  # Its figure, or why it has none.
    look: Look
    estimate: Estimate
    cloud: Sequence[float] = ()  # The ratios that it sums up.


class Dots(NamedTuple):
    """Changes in time, one to a line, under headings."""

    groups: Sequence[tuple[str, Sequence[Dot]]]
    noise_band: float


class Bar(NamedTuple):
    label: str
    text: str  # Its figure.
    length: float
    look: Look = PLAIN


class Bars(NamedTuple):
    """Amounts on one scale, one to a line, under headings that may be empty."""

    groups: Sequence[tuple[str, Sequence[Bar]]]


class Line(NamedTuple):
    look: Look
    points: Mapping[float, Estimate]
    overflows: Sequence[float] = ()  # A share for each point, drawn beneath.
    circled: float | None = None


class Curves(NamedTuple):
    """Changes in time along a swept key. It is small, so that several stand side by side."""

    lines: Sequence[Line]
    axis: str
    ticks: Mapping[float, str]
    in_view: Sequence[Estimate]  # What the axis must hold, which is the same for all the panels of a page.
    noise_band: float
    levels: Sequence[float] = ()  # The ratios of strategies that the key does not touch.


class Nights(NamedTuple):
    """Changes in time, night by night. It is small too."""

    look: Look
    points: Mapping[float, Estimate]
    level: Sequence[tuple[float, float]]  # The corners of the reference's line.
    breaks: Sequence[float]
    failures: Sequence[float]
    ticks: Mapping[float, str]
    noise_band: float


Panel: TypeAlias = Curves | Nights
Plot: TypeAlias = Dots | Bars | Panel
