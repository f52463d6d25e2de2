"""What a report says, apart from how it is shown: as a page, in a terminal or as Markdown.

Every string here is plain text, which each renderer escapes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from dropbench.reports.plots import Look, Plot

Tone = Literal["", "good", "bad", "failed", "quiet"]


@dataclass(frozen=True)
class Link:
    """Only a page follows it. Markdown is pasted elsewhere, so there it is its text."""

    text: str
    path: str  # From the page's folder.

    def __str__(self) -> str:
        return self.text


Text: TypeAlias = str | Link | tuple[str | Link, ...]


def pieces(text: Text) -> tuple[str | Link, ...]:
    return text if isinstance(text, tuple) else (text,)


def plain(text: Text) -> str:
    return "".join(map(str, pieces(text)))


class Column(NamedTuple):
    title: str
    meaning: str = ""  # A page gives it beneath the table.
    is_number: bool = True
    is_conclusion: bool = False  # It takes the row's tone, and on a phone it stays beside the first cell.


class Row(NamedTuple):
    cells: Sequence[Text]
    tone: Tone = ""


class Group(NamedTuple):
    """Rows under a heading, so that a long workload's name takes a line and not a column."""

    rows: Sequence[Row]
    title: Text = ""
    aside: str = ""  # In small print, such as how the title is spelt on the command line.


class Table(NamedTuple):
    columns: Sequence[Column] = ()
    groups: Sequence[Group] = ()
    grouped_by: str = "Workload"  # Markdown has no headings in a table, so they become a column of this name.

    @property
    def rows(self) -> list[Row]:
        return [row for group in self.groups for row in group.rows]

    def with_columns(self, kept: Sequence[int]) -> "Table":
        groups = [
            group._replace(rows=[row._replace(cells=[row.cells[index] for index in kept]) for row in group.rows])
            for group in self.groups
            if group.rows
        ]
        return Table([self.columns[index] for index in kept], groups, self.grouped_by)

    def without_empty_columns(self) -> "Table":
        rows = self.rows
        return self.with_columns([index for index in range(len(self.columns)) if any(row.cells[index] for row in rows)])


class Note(NamedTuple):
    """A failure or a warning, with its remedy."""

    text: Text
    is_failure: bool = False

    @property
    def label(self) -> str:
        return "Failed" if self.is_failure else "Warning"


class Listing(NamedTuple):
    """A command to copy, or a program's output, under a sentence that introduces it."""

    lead: str
    text: str


class Answer(NamedTuple):
    """All that the terminal prints, and the top of a page and of its Markdown."""

    headline: Text
    further: Sequence[Text] = ()
    notes: Sequence[Note] = ()
    table: Table = Table()
    key: str = ""  # How to read the table, for the terminal and Markdown, which define no columns.
    next_step: Listing | None = None
    outputs: Sequence[Listing] = ()  # Like the table, these go in one of a page's sections.


class Term(NamedTuple):
    name: Text
    meaning: Text


class Chart(NamedTuple):
    plot: Plot
    description: str  # What it shows, for someone who cannot see it.
    title: str = ""
    remark: Text = ""


class Section(NamedTuple):
    """Its parts are shown in this order. A section with nothing but a title and its `how_to_read` is left out."""

    title: str
    how_to_read: Text = ""
    legend: Mapping[str, Look] = {}
    charts: Sequence[Chart] = ()
    table: Table = Table()
    terms: Sequence[Term] = ()
    listings: Sequence[Listing] = ()
    is_folded: bool = False  # Long and seldom needed, so it opens on a click.

    @property
    def is_empty(self) -> bool:
        return not (self.charts or self.table.rows or self.terms or self.listings)


class Page(NamedTuple):
    title: str
    answer: Answer
    sections: Sequence[Section]  # The answer's table goes in one of them, after its chart.
    machine: str
    command: Listing  # The one that measures afresh.
    facts: Sequence[Term] = ()  # Where else the figures came from, and the files beside the page.
