"""A page as short Markdown, for a pull request or a CI job's summary."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from dropbench.files import write_atomically
from dropbench.reports import words
from dropbench.reports.document import Listing, Page, Row, Table, Text, plain

SUMMARY = "summary.md"
MAX_ROWS = 30
_URGENCY = ["failed", "bad", "good", "", "quiet"]
# GitHub links addresses, mentions, issues and emoji even when their marks are escaped. Only code is left alone.
_MARKUP = re.compile(r"[\\`*\[\]<>|~$&#@]|(?<![a-z0-9])_|_(?![a-z0-9])|:\S*:|://|www\.|gh-\d", re.IGNORECASE)
_WORD = re.compile(r"[^\s“”]*[^\s“”.,;]")


def write_summary(folder: Path, page: Page) -> None:
    write_atomically(folder / SUMMARY, to_markdown(page))


def to_markdown(page: Page) -> str:
    answer = page.answer
    blocks = [f"### {_text(answer.headline)}", *map(_text, answer.further)]
    if answer.next_step:
        blocks.append(_listing(answer.next_step))
    blocks += [f"> **{note.label}:** {_text(note.text)}" for note in answer.notes]
    if answer.table.rows:
        blocks += [*_table(answer.table), _text(answer.key)]
    blocks += map(_listing, answer.outputs)
    blocks += [f"Machine: {_text(page.machine)}", _listing(page.command)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(text: Text) -> str:
    """A word that could be read as markup is shown as code, and a mark that would start a list is escaped."""
    line = words.printable(plain(text)).strip()
    line = _WORD.sub(lambda word: _code(word[0]) if _MARKUP.search(word[0]) else word[0], line)
    return re.sub(r"^(\d*)([-+.)])(?=[ -]|$)", r"\1\\\2", line)


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    fence, space = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}"


def _listing(listing: Listing) -> str:
    fence = _fence(listing.text, 3)
    return f"{_text(listing.lead)}\n\n{fence}\n{words.printable_lines(listing.text)}\n{fence}"


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _table(table: Table) -> Iterator[str]:
    """Headings become a first column. A long table keeps the rows that matter most, in their own order."""
    rows = [(group.title, row) for group in table.groups for row in group.rows]
    kept = list(range(len(rows)))
    if len(rows) > MAX_ROWS:
        loud = [index for index in kept if rows[index][1].tone != "quiet"] or kept
        kept = sorted(sorted(loud, key=lambda index: _URGENCY.index(rows[index][1].tone))[:MAX_ROWS])
    lines = [[table.grouped_by, *(_text(column.title) for column in table.columns)]]
    lines.append(["---", *("--:" if column.is_number else "---" for column in table.columns)])
    previous = None
    for title, row in (rows[index] for index in kept):
        lines.append([_text(title) if title != previous else "", *_cells(table, row)])
        previous = title
    first = 0 if any(title for title, _ in rows) else 1
    yield "\n".join(_line(line[first:]) for line in lines)
    if len(kept) < len(rows):
        yield f"The full report has {words.plural(len(rows) - len(kept), 'more row')}."


def _cells(table: Table, row: Row) -> Iterator[str]:
    for column, cell in zip(table.columns, row.cells, strict=True):
        is_bold = cell and column.is_conclusion and row.tone in ("good", "bad", "failed")
        yield f"**{_text(cell)}**" if is_bold else _text(cell)
