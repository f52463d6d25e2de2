"""A ledger from the outside: making an empty one, and reading it once the command has ended."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropbench.kernels.layout import WORD
from dropbench.kernels.profiler import layout
from dropbench.kernels.profiler.layout import Place, Shelf, Total

Words = NDArray[np.int64]


class Trace(NamedTuple):
    entries: Words  # Two words to a row.
    is_cut: bool


class Ledger:
    def __init__(self, path: Path) -> None:
        self._words: Words = np.memmap(path, np.int64, "w+", shape=layout.LEDGER_BYTES // WORD)
        self.environment = {layout.LEDGER_VARIABLE: str(path)}

    def total(self, word: Total) -> int:
        return int(self._words[word])

    @property
    def largest_cascade(self) -> int:
        return self.total(Total.LARGEST) >> 1

    def places(self) -> dict[Path, Words]:
        """The rows that are in use, by file. Each key is cut down to the address within its file."""
        rows = self._table(layout.PLACES_AT, layout.PLACES, layout.PLACE_BYTES)
        rows = rows[rows.any(axis=1)]
        numbers, rows[:, Place.KEY] = np.divmod(rows[:, Place.KEY], 1 << layout.OFFSET_BITS)
        files = self._table(layout.FILES_AT, layout.FILES, layout.FILE_BYTES)
        paths = {number: files[number, 1:].tobytes().partition(b"\0")[0] for number in np.unique(numbers)}
        return {Path(os.fsdecode(path)): rows[numbers == number] for number, path in paths.items()}

    def steps(self) -> Words:
        """The number of entries by whether they are of a root, by step and by tag."""
        return self._counters()[: layout.SIZES_AT // WORD].reshape(2, -1, 256)

    def sizes(self) -> Words:
        """Calls, objects and cycles, by the bit length of the number of objects that a call freed."""
        return self._counters()[layout.SIZES_AT // WORD :].reshape(-1, 3)

    def largest(self) -> Trace:
        shelves = self._table(layout.LARGEST_AT, 2, layout.LARGEST_BYTES)
        return _trace(shelves[self.total(Total.LARGEST) & 1])

    def windows(self) -> list[Trace]:
        """Those that were kept, in the order in which they began."""
        shelves = self._table(layout.WINDOWS_AT, layout.WINDOWS, layout.WINDOW_BYTES)
        in_order = np.argsort(shelves[:, Shelf.WINDOW])
        return [_trace(shelves[number]) for number in in_order if shelves[number, Shelf.ENTRIES]]

    def _counters(self) -> Words:
        summed: Words = self._table(layout.STRIPES_AT, layout.STRIPES, layout.STRIPE_BYTES).sum(axis=0)
        return summed

    def _table(self, at: int, rows: int, row_bytes: int) -> Words:
        return np.asarray(self._words[at // WORD :][: rows * row_bytes // WORD]).reshape(rows, -1)


def _trace(shelf: Words) -> Trace:
    return Trace(shelf[len(Shelf) :].reshape(-1, 2)[: shelf[Shelf.ENTRIES]], bool(shelf[Shelf.CUT]))
