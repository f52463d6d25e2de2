"""Where a worker is, in a file that its coordinator reads, so that a crash or a hang is laid at the right door."""

import math
import mmap
import struct
from pathlib import Path
from typing import NamedTuple

NOWHERE = -1
_LAYOUT = struct.Struct("qqqd")


class Step(NamedTuple):
    number: int = 0  # It tells one sample of a cell from the next.
    case: int = NOWHERE
    cell: int = NOWHERE
    limit_s: float = math.inf


class Whereabouts:
    """The coordinator makes the file, and each side then maps it."""

    def __init__(self, folder: Path) -> None:
        path = folder / "whereabouts"
        if not path.exists():
            path.write_bytes(_LAYOUT.pack(*Step()))
        with path.open("r+b") as file:
            self._memory = mmap.mmap(file.fileno(), _LAYOUT.size)

    def read(self) -> Step:
        return Step(*_LAYOUT.unpack(self._memory[:]))

    def note(self, case: int, cell: int = NOWHERE, limit_s: float = math.inf) -> None:
        self._memory[:] = _LAYOUT.pack(self.read().number + 1, case, cell, limit_s)
