"""Numbers and lists as people read them.

A ratio is only ever shown as a change from the baseline's time: 0.956 is "-4.4%", or "4.4% less time".
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from dropbench.results.statistics import Estimate

MAX_TITLE = 72
TIME_DIGITS = 4  # Enough for two times to show a change of 1%, whatever their first digit.
_TIME_UNITS = {"s": 1e9, "ms": 1e6, "µs": 1e3, "ns": 1}
_BYTE_UNITS = {"GiB": 1 << 30, "MiB": 1 << 20, "KiB": 1 << 10, "B": 1}


def number(value: float, digits: int = 3) -> str:
    """To so many significant digits, or to the unit. Empty where there is no value."""
    if math.isnan(value):
        return ""
    rounded = abs(float(f"{value:.{digits}g}"))
    decimals = digits - 1 - math.floor(math.log10(rounded)) if rounded else 0
    return f"{value:,.{max(0, decimals)}f}"


def count(value: float) -> str:
    """Exact, unless it is a mean over copies of a small heap."""
    return f"{value:,.0f}" if float(value).is_integer() else number(value)


def _scaled(value: float, units: Mapping[str, float], digits: int, like: float) -> str:
    if math.isnan(value):
        return ""
    guide = value if math.isnan(like) else like
    unit = next((unit for unit, size in units.items() if guide >= size * (1 - 0.5 / 10**digits)), list(units)[-1])
    return f"{number(value / units[unit], digits)} {unit}"


def duration(time_ns: float, like: float = math.nan) -> str:
    """In the unit that suits `like`, if given, so that times to be compared share one."""
    return _scaled(time_ns, _TIME_UNITS, TIME_DIGITS, like)


def size(amount_bytes: float) -> str:
    return f"{amount_bytes:.0f} B" if amount_bytes < 1000 else _scaled(amount_bytes, _BYTE_UNITS, 4, math.nan)


def large(value: float) -> str:
    return _scaled(value, {"billion": 1e9, "million": 1e6}, 4, math.nan) if value >= 1e6 else count(value)


def change(ratio: float, decimals: int = 1) -> str:
    """Near -100% it takes more decimals, or it could not tell two fast loops apart."""
    if math.isnan(ratio):
        return ""
    if ratio >= 2:
        decimals = 0
    elif 0 < ratio < 0.1:
        decimals = max(decimals, 1 - math.ceil(math.log10(ratio)))
    text = f"{100 * (ratio - 1):+,.{decimals}f}%"
    return text if text.strip("+-0.%") else text[1:]


def interval(found: Estimate) -> str:
    return f"{change(found.low)} to {change(found.high)}" if found.has_bounds else ""


def amount(ratio: float) -> str:
    """As in "takes 4.4% less time"."""
    return f"{change(ratio).lstrip('+-')} {'less' if ratio < 1 else 'more'} time"


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def setting(value: object) -> str:
    """A varied key's value, as it may be typed."""
    if isinstance(value, int) and value >= 1 << 10:
        for suffix, unit in (("M", 1 << 20), ("K", 1 << 10)):
            if value % unit == 0:
                return f"{value // unit}{suffix}"
    return str(value)


def commit(name: str | None, dirty: bool) -> str:
    return f"{name[:7]}{'+edits' if dirty else ''}" if name else ""


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def minute(moment: datetime) -> str:
    return f"{day(moment)}, {moment:%H:%M %Z}"


def plural(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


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


def name(title: str) -> str:
    """A title inside a sentence. One with a space, such as a command, is quoted to show where it ends."""
    return f"“{short(title, MAX_TITLE - 2)}”" if " " in title else short(title)


def capitalized(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def printable(text: str) -> str:
    """With no control character left to command a terminal, or to break a line or an SVG."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.expandtabs().splitlines()))
