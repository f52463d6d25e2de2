"""Delimited text as people save it, read into columns of text that remember their lines."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dropbench.errors import InputError

SEPARATORS = ",\t;| "  # The first that splits a line into the required names is the file's.
HEADER_WITHIN_LINES = 100
_QUOTE_IT = "name every column, and put quotes around a value that holds the separator"

Cells = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    columns: Mapping[str, Cells]  # Those that were asked for and are there, without surrounding spaces.
    lines: NDArray[np.int64]  # Where each row starts, counting from 1.

    def error(self, row: int | np.integer, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")


def read_table(path: Path, required: Collection[str], optional: Collection[str]) -> Table:
    """The rows below the header. Empty rows, comments and other columns are left out."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}, byte {error.start}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:  # The parser would silently end a cell there.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: a NUL character is not text; save the file as UTF-8")

    header_line, separator, titles = _find_header(path, text, required)
    names = [re.sub(r"[\s-]+", "_", title.lower()) for title in titles]
    for name in (*required, *optional):
        if names.count(name) > 1:
            raise InputError(f"{path}, line {header_line}: two columns are called {name!r}; keep one")
    body = "".join(text.split("\n", header_line)[header_line:])
    # A comment needs its space, since `#12` is a likely id.
    body = re.sub(r"\n# .*", "\n", "\n" + body)[1:]
    names.append("")  # Room for a separator at the end of a row.
    cells = _split(path, body, separator, len(names), header_line)

    spans = np.ones(len(cells[0]), np.int64)
    if '"' in body and body.count("\n") + (not body.endswith("\n")) > len(spans):
        spans += sum(np.array([cell.count("\n") for cell in column]) for column in cells)
    lines = header_line + 1 + np.cumsum(spans) - spans
    cells = [np.fromiter(map(str.strip, column), object, len(column)) for column in cells]
    filled = np.array([column.astype(bool) for column in cells])
    whole = Table(path, {}, lines)

    for index, name in enumerate(names[1:], 1):  # A nameless first column is a row number.
        if not name and filled[index].any():
            row = filled[index].argmax()
            raise whole.error(row, f"{cells[index][row]!r} is under no column; {_QUOTE_IT}")
    # A footer, or a row with some other separator, must not pass for a row with one cell.
    lone = np.flatnonzero(filled[0] & ~filled[1:].any(axis=0))
    if len(lone) and separator != " ":
        source = body.split("\n")
        for row in lone[spans[lone] == 1]:
            if separator not in source[lines[row] - header_line - 1]:
                raise whole.error(row, f"{cells[0][row][:60]!r} has no {separator!r}; add one, or remove it")

    wanted = {name: index for index, name in enumerate(names) if name in required or name in optional}
    kept = filled[list(wanted.values())].any(axis=0)
    # Joined files repeat their header. Its words are ids only if other rows use them too.
    echoes = np.logical_and.reduce([cells[wanted[name]] == titles[wanted[name]] for name in required])
    if echoes.any() and (others := kept & ~echoes).any():
        words = {titles[wanted[name]] for name in required}
        if all(words.isdisjoint(cells[wanted[name]][others]) for name in required):
            kept = others
    return Table(path, {name: cells[index][kept] for name, index in wanted.items()}, lines[kept])


def _find_header(path: Path, text: str, required: Collection[str]) -> tuple[int, str, list[str]]:
    """The header's line, its separator, and its cells."""
    head = text[: csv.field_size_limit()].split("\n")[:HEADER_WITHIN_LINES]
    for number, line in enumerate(head, 1):
        for separator in SEPARATORS:
            titles = _cells(line.lstrip("# "), separator)
            names = [title.lower() for title in titles]
            # A caption may name the columns too, but among other words.
            if set(required) <= set(names) and (separator != " " or names[0] in required):
                return number, separator, titles
    return _supply_header(path, head, required)


def _supply_header(path: Path, head: list[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    """Bare numbers need no header, since they cannot be one. For anything else, say which header would fit."""
    rows = ((number, line) for number, line in enumerate(head, 1) if line.strip() and line[0] not in "#%")
    number, line = next(rows, (1, ""))
    separator = next((each for each in SEPARATORS if len(_cells(line, each)) >= len(required)), SEPARATORS[0])
    cells = _cells(line, separator)
    if len(cells) == len(required) and all(map(str.isdecimal, cells)):
        return number - 1, separator, list(required)
    if 0 < len(missing := set(required) - set(map(str.lower, cells))) < len(required):
        raise InputError(f"{path}, line {number}: the header has no column {min(missing)!r}; add or rename one")
    header = separator.join([*required, *(f"column{index + 1}" for index in range(len(required), len(cells)))])
    tabs = ", with real tabs" if separator == "\t" else ""
    raise InputError(
        f"{path}, line {number}: {line[:60]!r} is no header, nor is any of the first {HEADER_WITHIN_LINES} lines; "
        f"put the line {header!r}{tabs} above it, or in its place if it names the columns"
    )


def _cells(line: str, separator: str) -> list[str]:
    row = line.split() if separator == " " else next(csv.reader([line], delimiter=separator))
    return [cell.strip().strip('"').strip() for cell in row]


def _split(path: Path, body: str, separator: str, width: int, header_line: int) -> list[Cells]:
    # pandas takes the width from the first row, and would drop or shift what that row has in excess.
    ruler = separator.join("x" * width) + "\n"
    try:
        frame = pd.read_csv(
            io.StringIO(ruler + body),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+)", str(error)):
            place, cause = int(found[1]) - 1, f"the row has more values than the header; {_QUOTE_IT}"
        elif found := re.search(r"starting at row (\d+)", str(error)):
            place, cause = int(found[1]), "a quote is never closed; close it, or double it inside quotes"
        else:
            place, cause = 0, f"the rows below cannot be split ({str(error).strip()}); save the file as CSV"
        raise InputError(f"{path}, line {header_line + place}: {cause}") from None
    return [frame[column].to_numpy()[1:] for column in frame]
