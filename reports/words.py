"""Numbers and lists as people read them: three significant digits at most."""

import math
from collections.abc import Iterable, Sequence

MAX_TITLE = 60


def number(value: float) -> str:
    """Empty where there is no value."""
    if math.isnan(value):
        return ""
    rounded = float(f"{value:.3g}")
    if abs(rounded) >= 100 or rounded == 0:
        return f"{rounded:,.0f}"
    return f"{rounded:#.3g}"


def count(value: float) -> str:
    """Exact, unless it is a mean over copies of a small heap."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if value == round(value) or value >= 100 else number(value)


def _scaled(value: float, units: dict[str, float]) -> str | None:
    return next((number(value / size) + unit for unit, size in units.items() if value >= size * 0.9995), None)


def large(value: float) -> str:
    return _scaled(value, {" G": 1e9, " M": 1e6, " k": 1e3}) or count(value)


def duration(time_ns: float) -> str:
    if math.isnan(time_ns):
        return ""
    return _scaled(time_ns, {" s": 1e9, " ms": 1e6, " µs": 1e3}) or f"{number(time_ns)} ns"


def ratio(value: float) -> str:
    return "" if math.isnan(value) else f"{number(value)}x"


def bounds(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{number(low)} to {number(high)}"


def factor(value: float) -> str:
    """How many times faster or slower, whichever it is."""
    return ratio(max(value, 1 / value))


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def setting(value: object) -> str:
    """A varied key's value, as it may be typed."""
    if isinstance(value, int) and value > 1 << 10:
        for suffix, unit in (("M", 1 << 20), ("K", 1 << 10)):
            if value % unit == 0:
                return f"{value // unit}{suffix}"
    return str(value)


def commit(name: str | None, dirty: bool) -> str:
    return f"{name[:7]}{'+dirty' * dirty}" if name else "no commit"


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" + "s" * (amount != 1)


def joined(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def some(titles: Iterable[str], word: str = "and", most: int = 3) -> str:
    """The first few titles, and the number of the rest."""
    names = [short(title) for title in dict.fromkeys(titles)]
    return joined(names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"], word)


def short(title: str, length: int = MAX_TITLE) -> str:
    """Cut in the middle, since paths and specs differ at either end. Tables give titles in full."""
    if len(title) <= length:
        return title
    head = (length - 1) // 2
    return f"{title[:head]}…{title[head + 1 - length :]}"


def printable(text: str) -> str:
    """With no control character left to command a terminal, or to break a line or an SVG."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
