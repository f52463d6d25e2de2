"""What a report says, apart from how it is shown: as a page, in a terminal or as Markdown.

Every string here is plain text, which each renderer escapes. Only `Chart.svg` is markup.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from markupsafe import Markup

Tone = Literal["", "good", "bad", "failed", "quiet"]


class Row(NamedTuple):
    cells: Sequence[str]
    tone: Tone = ""
    link: str = ""  # Where its first cell leads.


class Table(NamedTuple):
    """Rows under headings, so that a long workload's title takes a line and not a column."""

    columns: Sequence[str]
    groups: Sequence[tuple[str, Sequence[Row]]]
    ends_in_words: bool = True  # The first column holds words, and those between hold numbers.

    def without_empty_columns(self) -> "Table":
        rows = [row for _, own in self.groups for row in own]
        kept = [index for index in range(len(self.columns)) if any(row.cells[index] for row in rows)]
        groups = [
            (title, [row._replace(cells=[row.cells[index] for index in kept]) for row in own])
            for title, own in self.groups
            if own
        ]
        ends_in_words = self.ends_in_words and len(self.columns) - 1 in kept
        return Table([self.columns[index] for index in kept], groups, ends_in_words)

    def holds_words(self, column: int) -> bool:
        return column == 0 or (self.ends_in_words and column == len(self.columns) - 1)


class Note(NamedTuple):
    """A failure or a warning, with its remedy."""

    text: str
    is_failure: bool = False


class Answer(NamedTuple):
    """All that the terminal prints, and the top of each page."""

    headline: str
    further: Sequence[str]
    notes: Sequence[Note]
    table: Table


class Chart(NamedTuple):
    svg: Markup
    title: str = ""
    remark: str = ""
    least_width_px: int = 0  # In less than this, it scrolls.


class Section(NamedTuple):
    title: str
    how_to_read: str = ""
    charts: Sequence[Chart] = ()
    table: Table | None = None
    are_panels: bool = False  # Small charts, side by side.
