"""An answer in the terminal. All of it goes through `Text`, so that no label is read as rich's markup."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from dropbench.reports import words
from dropbench.reports.document import Answer, Table, plain

STYLES = {"": "", "good": "green", "bad": "red", "failed": "bold red", "quiet": "dim"}


def print_answer(answer: Answer, page: Path | None = None) -> None:
    lines = [Text(plain(answer.headline), "bold"), *(Text(plain(sentence)) for sentence in answer.further)]
    for note in answer.notes:
        lines.append(Text.assemble((f"{note.label}: ", "bold red" if note.is_failure else "yellow"), plain(note.text)))
    if answer.table.rows:
        lines += [Text(), *_lines(answer.table)]
        lines += [Text(), Text(answer.key, "dim")] if answer.key else []
    for listing in filter(None, [*answer.outputs, answer.next_step]):
        lines += [Text(), Text(listing.lead), *(Text(f"  {line}") for line in listing.text.splitlines())]
    if page:
        lines += [Text(), Text(f"Report: {page}")]
    console = Console(soft_wrap=True)
    for line in lines:
        line.plain = words.printable(line.plain)
        console.print(line)


def _lines(table: Table) -> Iterator[Text]:
    """Never folded to the terminal's width, so that a row stays one line for grep."""
    titles = [column.title for column in table.columns]
    rows = [titles, *([words.short(plain(cell)) for cell in row.cells] for row in table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def aligned(cells: Sequence[str]) -> str:
        padded = []
        for text, column, width in zip(cells, table.columns, widths, strict=True):
            space = " " * (width - cell_len(text))
            padded.append(space + text if column.is_number else text + space)
        return "  ".join(["", *padded]).rstrip()

    heading, *body = map(aligned, rows)
    yield Text(heading, "dim")
    for group in table.groups:
        if group.title:
            yield Text.assemble((plain(group.title), "bold"), (f"  {group.aside}".rstrip(), "dim"))
        for row in group.rows:
            yield Text(body.pop(0), STYLES[row.tone])
