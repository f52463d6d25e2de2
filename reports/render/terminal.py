"""An answer in the terminal. Labels go through `Text`, so that none is read as rich's markup."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from dropbench.reports import words
from dropbench.reports.document import Answer, Table

STYLES = {"": "", "good": "green", "bad": "red", "failed": "bold red", "quiet": "dim"}


def print_answer(answer: Answer, page: Path | None = None) -> None:
    lines = [Text(answer.headline, "bold"), *map(Text, answer.further)]
    for note in answer.notes:
        lead = ("Failed: ", "bold red") if note.is_failure else ("Warning: ", "yellow")
        lines.append(Text.assemble(lead, note.text))
    if answer.table.groups:
        lines += [Text(), *_lines(answer.table)]
    if page:
        lines += [Text(), Text(f"Report: {page}")]
    console = Console(soft_wrap=True)
    for line in lines:
        line.plain = words.printable(line.plain)
        console.print(line)


def _lines(table: Table) -> Iterator[Text]:
    """Never folded to the terminal's width, so that a row stays one line for grep."""
    rows = [table.columns, *(row.cells for _, own in table.groups for row in own)]
    widths = [max(cell_len(words.short(text)) for text in column) for column in zip(*rows, strict=True)]

    def aligned(cells: Sequence[str]) -> str:
        padded = []
        for index, text in enumerate(map(words.short, cells)):
            space = " " * (widths[index] - cell_len(text))
            padded.append(text + space if table.holds_words(index) else space + text)
        return "  ".join(["", *padded]).rstrip()

    yield Text(aligned(table.columns), "dim")
    for title, own in table.groups:
        if title:
            yield Text(title, "bold")
        for row in own:
            yield Text(aligned(row.cells), STYLES[row.tone])
