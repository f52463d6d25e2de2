"""The allocators that have names."""

import ctypes.util
import sys
from functools import cache
from typing import NamedTuple

from dropbench.errors import InputError

_find_library = cache(ctypes.util.find_library)


class Allocator(NamedTuple):
    summary: str
    sources: tuple[str, ...]  # To link into a build.
    real: bool  # Is it the process's own, so that foreign code can free into it?
    library: str | None = None  # To preload into workers.

    @property
    def installed(self) -> bool:
        return self.library is None or _find_library(self.library) is not None

    def preloads(self) -> list[str]:
        if self.real and sys.platform != "linux":
            raise InputError("real allocators are supported on Linux only; use -a flat")
        if self.library is None:
            return []
        if found := _find_library(self.library):
            return [found]
        raise InputError(
            f"{self.library} is not installed; install it (on Debian: apt install libmimalloc2.0), or use -a flat"
        )


_HERE = "dropbench.kernels.allocators"
ALLOCATORS = {
    "flat": Allocator("our model of mimalloc, over one flat array", (f"{_HERE}.flat",), real=False),
    "malloc": Allocator("the C library's", (f"{_HERE}.libc",), real=True),
    "mimalloc": Allocator("mimalloc, preloaded", (f"{_HERE}.libc",), real=True, library="mimalloc"),
}


def allocator_of(spec: str) -> Allocator:
    """The allocator that `-a` names."""
    if spec.lower() not in ALLOCATORS:
        raise InputError(f"unknown allocator {spec!r}; choose from {', '.join(ALLOCATORS)}")
    return ALLOCATORS[spec.lower()]
