"""Checking what a strategy did to a heap against the oracle's outcome in its image."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dropbench.errors import CellError
from dropbench.kernels import layout
from dropbench.kernels.heap.heaps import Heap
from dropbench.kernels.layout import LOGGED_MASK, WORD, Event, State
from dropbench.kernels.toolchain.load import STATE
from dropbench.workloads.graphs import kinds


@dataclass
class Log:
    """What recording code wrote. It is filled in when its `recording` ends."""

    entries: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    events: dict[str, int] = field(default_factory=dict)

    def addresses(self, what: int) -> NDArray[np.int64]:
        return np.extract(self.entries & LOGGED_MASK == what, self.entries) & ~LOGGED_MASK


@contextmanager
def recording(room: int) -> Iterator[Log]:
    """Count events, and keep up to `room` log entries."""
    log, entries = Log(), np.empty(room, np.int64)
    STATE[State.EVENTS :] = 0
    STATE[State.LOG], STATE[State.LOG_END] = entries.ctypes.data, entries.ctypes.data + entries.nbytes
    try:
        yield log
    finally:
        log.entries = entries[: (STATE[State.LOG] - entries.ctypes.data) // WORD]
        log.events = {event.name.lower(): int(STATE[State.EVENTS + event]) for event in Event}
        STATE[State.LOG_END] = 0


def log_room(heap: Heap) -> int:
    """Twice what a right strategy can log, so that a wrong one is seen to be wrong."""
    image = heap.image
    free_blocks = (len(image.bounds) + 1) << layout.PAGE_SHIFT >> 3
    return 2 * (2 * len(image.requests) + len(image.fields) + 2 * len(image.roots)) + free_blocks


def blocks_at(addresses: NDArray[np.int64], of_blocks: NDArray[np.int64]) -> NDArray[np.intp]:
    """The blocks at these addresses, in order. Addresses of anything else are passed over."""
    order, by_address = np.argsort(of_blocks), np.argsort(addresses)
    nearest = np.empty(len(addresses), np.intp)
    # Searching in order of address keeps the search in cache.
    nearest[by_address] = np.searchsorted(of_blocks[order], addresses[by_address]).clip(max=len(order) - 1)
    blocks = order[nearest]
    return np.extract(of_blocks[blocks] == addresses, blocks)


def check_freed(heap: Heap, freed: NDArray[np.intp], log: Log) -> None:
    """These blocks must be the oracle's, each once, and each external must have been finalized once."""
    image = heap.image
    times = np.bincount(freed, minlength=len(image.freed))
    _refuse(times > 1, "double free", "freed more than once")
    _refuse((times == 1) & ~image.freed, "early free", "freed while still referenced")
    _refuse((times == 0) & image.freed, "leak", "never freed")
    externals = np.flatnonzero((image.tags == kinds.EXTERNAL) & image.freed[: image.objects])
    if not np.array_equal(np.sort(log.addresses(layout.LOGGED_FINALIZER)), np.sort(heap.addresses[externals])):
        raise CellError("wrong finalizer", "the finalizers of the freed externals did not each run once")


def check_balance(excess: int) -> None:
    """`excess` is how many more blocks are allocated than should be."""
    if excess:
        status, fault = ("leak", "few") if excess > 0 else ("double free", "many")
        raise CellError(status, f"one sample freed {abs(excess):,} objects too {fault}")


def check_survivors(heap: Heap) -> None:
    image = heap.image
    survivors = np.flatnonzero(~image.freed[: image.objects])
    headers = heap.headers(survivors)
    wrong = np.zeros(image.objects, np.bool_)
    wrong[survivors] = (headers.astype(np.int32) != image.final_counts[survivors]) | (
        (headers >> 56).astype(np.uint8) != image.tags[survivors]
    )
    _refuse(wrong, "wrong count", "left with a wrong count or header")


def check_visited(heap: Heap) -> None:
    """For the control, which frees nothing: every dead object must have lost its count."""
    image = heap.image
    dead = np.flatnonzero(image.freed[: image.objects])
    missed = np.zeros(image.objects, np.bool_)
    missed[dead] = heap.headers(dead) & 7 != 0  # A link is aligned; the counts of 1 and -1 are not.
    _refuse(missed, "leak", "never reached")


def _refuse(faulty: NDArray[np.bool_], status: str, fault: str) -> None:
    if faulty.any():
        raise CellError(
            status, f"{faulty.sum():,} of the heap's objects {fault}, the first being number {faulty.argmax()}"
        )
