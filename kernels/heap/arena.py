"""The flat allocator's memory, from the Python side."""

import ctypes
import mmap
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dropbench.kernels.layout import PAGE_SHIFT, PAGE_USED_AT, PAGE_WORDS, SIZE_CLASSES, WORD, State
from dropbench.kernels.toolchain.load import PROCESS, STATE

HUGE_PAGE_BYTES = 2 << 20
_OWN_STATE = np.r_[State.PAGE_TABLE : State.ARENA_END + 1, State.CURRENT_PAGES : State.THREAD]


def untouched(size_bytes: int) -> NDArray[np.int64]:
    """Zeros, from the start of a page, that take no memory until they are written."""
    return np.frombuffer(mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS), np.int64)


def protect(pages: NDArray[np.int64], access: int) -> None:
    PROCESS.mprotect(ctypes.c_void_p(pages.ctypes.data), ctypes.c_size_t(pages.nbytes), access)


@dataclass(frozen=True, eq=False)
class Snapshot:
    state: NDArray[np.int64]
    pages: NDArray[np.int64]
    words: NDArray[np.int64]


class Arena:
    """One flat array of words over an anonymous mapping. Making one points the flat allocator at it."""

    def __init__(self, room_bytes: int, *, huge_pages: bool = False) -> None:
        pages = (room_bytes >> PAGE_SHIFT) + 1 + SIZE_CLASSES
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        mapping = mmap.mmap(-1, (pages << PAGE_SHIFT) + HUGE_PAGE_BYTES, flags=flags)
        if hasattr(mmap, "MADV_HUGEPAGE"):
            mapping.madvise(mmap.MADV_HUGEPAGE if huge_pages else mmap.MADV_NOHUGEPAGE)
        whole = np.frombuffer(mapping, np.int64)
        self.words = whole[-whole.ctypes.data % HUGE_PAGE_BYTES // WORD :][: (pages << PAGE_SHIFT) // WORD]
        self.pages = np.zeros((pages, PAGE_WORDS), np.int64)
        self.start = self.words.ctypes.data
        self.reset()

    def reset(self) -> None:
        """Forget every block."""
        self.pages[:] = STATE[_OWN_STATE] = 0
        STATE[State.PAGE_TABLE] = self.pages.ctypes.data - (self.start >> PAGE_SHIFT) * PAGE_WORDS * WORD
        STATE[State.FRESH], STATE[State.ARENA_END] = self.start, self.start + self.words.nbytes

    @property
    def end(self) -> int:
        """Of the pages that have been used."""
        return int(STATE[State.FRESH])

    def blocks_in_use(self) -> int:
        return int(self.pages[: self.end - self.start >> PAGE_SHIFT, PAGE_USED_AT // WORD].sum())

    def snapshot(self) -> Snapshot:
        used = self.words[: (self.end - self.start) // WORD]
        return Snapshot(STATE[_OWN_STATE].copy(), self.pages.copy(), used.copy())

    def restore(self, snapshot: Snapshot) -> None:
        STATE[_OWN_STATE], self.pages[:] = snapshot.state, snapshot.pages
        self.words[: len(snapshot.words)] = snapshot.words
