"""Lean runtimes, as the files that hold them, and what an untimed run noted about them."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dropbench.errors import CellError, InputError
from dropbench.kernels import process_layout
from dropbench.kernels.process_layout import LOOP
from dropbench.kernels.toolchain.binary import Elf
from dropbench.kernels.toolchain.cache import digest

_MARKS = (b"INTERNAL PANIC: ", b"LEAN_")  # Text that even a stripped runtime holds.


@dataclass(frozen=True)
class Runtime:
    """A library or an executable that defines Lean's loop."""

    path: Path
    elf: Elf = field(compare=False, repr=False)

    @classmethod
    def at(cls, path: Path) -> "Runtime":
        elf = Elf(path)
        if elf.file["e_machine"] != "EM_X86_64":
            raise InputError("a loop can be put into a running Lean on x86-64 only; link an exported .o instead")
        if not elf.function(LOOP):
            raise InputError(f"{path} has no symbol {LOOP}, so no loop can be put into it; build it without stripping")
        return cls(path, elf)

    @cached_property
    def identity(self) -> str:
        return digest(self.elf.data[:])

    @cached_property
    def has_mimalloc(self) -> bool:
        """Was it built with LEAN_MIMALLOC? Then its mimalloc serves its objects, and leaves `malloc` alone."""
        return bool(self.elf.function("mi_malloc_small")) and not self.elf.function("malloc")


def runtimes_in(notes: Path) -> list[Runtime]:
    """Those that a run loaded while the scout was preloaded."""
    runtimes = [Runtime.at(path) for path in _untouched_leans(notes)]
    if not runtimes:
        raise InputError("the command started no Lean process; name one that does, and that keeps LD_PRELOAD")
    return runtimes


def require_called(notes: Path) -> None:
    """Raise CellError unless an arm's library took effect in every Lean process of its untimed run."""
    for path in _untouched_leans(notes):
        raise CellError("not called", f"{path} differs from the stock run's, so it was left alone; build it beforehand")
    if not (notes / process_layout.PATCHED).exists():
        raise CellError("not called", "no Lean process loaded the preloaded library")
    if (notes / process_layout.LOOP_INSTALLED).exists() and not (notes / process_layout.LOOP_CALLED).exists():
        raise CellError("not called", "the loop was in place, but the command never called it")


def _untouched_leans(notes: Path) -> list[Path]:
    maps = notes / process_layout.UNTOUCHED
    rows = [line.split(maxsplit=5) for line in maps.read_bytes().splitlines()] if maps.exists() else []
    code = {Path(os.fsdecode(row[5])) for row in rows if len(row) == 6 and b"x" in row[1]}
    return sorted(path for path in code if path.is_file() and _holds_a_runtime(path))


def _holds_a_runtime(path: Path) -> bool:
    elf = Elf(path)
    return bool(elf.function(LOOP)) or all(elf.data.find(mark, 0) >= 0 for mark in _MARKS)
