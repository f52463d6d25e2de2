"""Watching counts that threads share, so that a loop which would lose a race fails every time.

The handlers are in runtime/audit.py. They read x86-64 instructions, so elsewhere nothing is watched.
"""

import ctypes
import mmap
import platform
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from dropbench.kernels.audit_layout import WATCH_PAGE_BYTES, WATCHED_AT, Audit, Watch
from dropbench.kernels.heap.arena import protect, untouched
from dropbench.kernels.heap.audit import Auditor, refuse
from dropbench.kernels.heap.heaps import Heap
from dropbench.kernels.heap.image import Image
from dropbench.kernels.layout import WORD
from dropbench.kernels.toolchain.load import PROCESS

MOST_WATCHED = 256  # Of the roots, and of all objects. Each write to one costs two signals.
WRITES_WATCHED = 8  # Of one object.
_ACTION_WORDS, _FLAGS_WORD, _WITH_CONTEXT = 19, 17, 4  # Linux's struct sigaction, and SA_SIGINFO.


def objects_to_watch(image: Image) -> NDArray[np.intp]:
    """An even sample of the objects that several threads hold, and that the drop decrements."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return np.zeros(0, np.intp)
    decremented = image.freed[: image.objects] | (image.final_counts != image.counts)
    fit = (image.counts < -1) & decremented & (image.sizes <= WATCH_PAGE_BYTES - WATCHED_AT)
    groups = np.flatnonzero(fit), np.unique(image.roots[fit[image.roots]])
    return np.union1d(*(group[:: len(group) // MOST_WATCHED + 1] for group in groups))


@contextmanager
def watching(heap: Heap, objects: NDArray[np.intp], auditor: Auditor) -> Iterator[NDArray[np.int64]]:
    """Move these objects of a restored heap to pages of their own. Gives what `guarded` needs."""
    pages = untouched(len(objects) * WATCH_PAGE_BYTES).reshape(len(objects), -1)
    pages[:, WATCHED_AT // WORD - 1] = heap.image.requests[objects]  # The size prefix.
    auditor.words[[Audit.WATCHED, Audit.WATCHED_END]] = pages.ctypes.data, pages.ctypes.data + pages.nbytes
    with heap.moved(objects, pages.ctypes.data + np.arange(len(objects)) * WATCH_PAGE_BYTES + WATCHED_AT):
        yield pages


@contextmanager
def guarded(image: Image, objects: NDArray[np.intp], pages: NDArray[np.int64], auditor: Auditor) -> Iterator[None]:
    """For the drop itself. Raises CellError if it changed a shared count by a plain instruction."""
    counts, dying = pages.view(np.int32)[:, WATCHED_AT // 4], image.freed[objects]
    watches = np.zeros((len(objects), Watch.WORDS), np.int64)
    watches[:, Watch.WRITES_LEFT] = WRITES_WATCHED
    watches[:, Watch.FINAL_COUNT] = np.where(dying, 0, image.final_counts[objects])
    watches[np.flatnonzero(dying)[::2], Watch.HAS_RIVAL] = 1
    counts -= watches[:, Watch.HAS_RIVAL]
    auditor.words[Audit.WATCHES] = watches.ctypes.data

    before, after = map(auditor.address, ("before_write", "after_write"))
    with _handled(signal.SIGSEGV, before), _handled(signal.SIGTRAP, after):
        protect(pages, mmap.PROT_READ)
        try:
            yield
        finally:
            protect(pages, mmap.PROT_READ | mmap.PROT_WRITE)

    plainly_written = np.zeros(image.objects, np.bool_)
    plainly_written[objects] = watches[:, Watch.WAS_PLAINLY_WRITTEN]
    refuse(plainly_written, "not atomic", "shared between threads, and changed without an atomic instruction")
    as_left = (watches[:, Watch.WAS_FREED_ELSEWHERE] != 0) & (counts == 0)
    counts[as_left] = watches[as_left, Watch.FINAL_COUNT]


@contextmanager
def _handled(number: int, handler: int) -> Iterator[None]:
    ours, earlier = (ctypes.c_int64 * _ACTION_WORDS)(handler), (ctypes.c_int64 * _ACTION_WORDS)()
    ours[_FLAGS_WORD] = _WITH_CONTEXT
    PROCESS.sigaction(number, ours, earlier)
    try:
        yield
    finally:
        PROCESS.sigaction(number, earlier, None)
