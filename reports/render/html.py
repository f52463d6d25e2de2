"""A page as one offline HTML file."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup, escape

from dropbench.files import write_atomically
from dropbench.reports import words
from dropbench.reports.document import Link, Page, Table, Text, pieces, plain
from dropbench.reports.plots import Panel
from dropbench.reports.render.charts.isolation import drawn

REPORT = "report.html"
# How many letters of a table fit across a phone, and across the whole page, in the widest of common fonts.
PHONE_LETTERS, PAGE_LETTERS = 42, 104
TERM_LETTERS = 16  # Names up to this long stand beside their meanings, and longer ones above.
WRAPPED_LETTERS = 16  # A column of words can wrap to this.


def write_page(path: Path, page: Page) -> Path:
    sections = [section for section in page.sections if not section.is_empty]
    svgs = drawn([chart.plot for section in sections for chart in section.charts])
    template = _TEMPLATES.get_template("page.html")
    write_atomically(path, template.render(page=page, sections=sections, svgs=iter(svgs)))
    return path


def set_navigation(path: Path, links: Sequence[Link]) -> None:
    """Put these links at the top of a page that is already written, in place of any that it has."""
    old = path.read_text(encoding="utf-8", errors="replace")
    navigation = f"<main>\n<nav>{' '.join(map(_link, links))}</nav>\n"
    if (new := re.sub(r"<main>\n(<nav>.*</nav>\n)?", lambda _: navigation, old, count=1)) != old:
        write_atomically(path, new)


def _marked_up(text: Text) -> Markup:
    return Markup().join(_link(piece) if isinstance(piece, Link) else _with_flags(piece) for piece in pieces(text))


def _link(link: Link) -> Markup:
    return Markup('<a href="{}">{}</a>').format(quote(os.fsencode(link.path)), link.text)


def _with_flags(text: str) -> Markup:
    """A browser would break `--workers` after its dashes."""
    return Markup(re.sub(r"(?<= )--[a-z-]{1,20}", r"<code>\g<0></code>", str(escape(words.printable(text)))))


def _listing(text: str) -> Markup:
    """Lines wrap between words, and inside only a word that is longer than a line."""
    return Markup(re.sub(r"(?<!\S)\S*-\S*", r"<span>\g<0></span>", str(escape(words.printable_lines(text)))))


def _letters(table: Table) -> list[int]:
    """The least width of each column, with its padding."""
    widths = []
    for index, column in enumerate(table.columns):
        longest = max(len(plain(row.cells[index])) for row in table.rows)
        heading = max(map(len, column.title.split()), default=0)
        widths.append(2 + max(heading, longest if column.is_number else min(longest, WRAPPED_LETTERS)))
    return widths


def _parts(table: Table) -> list[Table]:
    """A table that is wider than the page goes on beneath, with its first column again."""
    if not table.rows:
        return []
    first, *others = _letters(table)
    count = math.ceil(sum(others) / (PAGE_LETTERS - first))
    room = PAGE_LETTERS - first if count < 2 else min(PAGE_LETTERS - first, sum(others) / count + max(others))
    parts: list[list[int]] = [[]]
    for index, width in enumerate(others, 1):
        if sum(others[each - 1] for each in parts[-1]) + width > room:
            parts.append([])
        parts[-1].append(index)
    return [table.with_columns([0, *part]) for part in parts]


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"text": _marked_up, "listing": _listing, "parts": _parts, "next": next}
_TEMPLATES.tests["briefly_named"] = lambda terms: all(len(plain(name)) <= TERM_LETTERS for name, _ in terms)
_TEMPLATES.tests["panel"] = lambda chart: isinstance(chart.plot, Panel)
_TEMPLATES.tests["wider_than_a_phone"] = lambda table: sum(_letters(table)) > PHONE_LETTERS
