"""Checking what a strategy did to a heap against the oracle's outcome in its image."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dropbench.errors import CellError
from dropbench.kernels import layout
from dropbench.kernels.audit_layout import Audit
from dropbench.kernels.heap.heaps import Heap
from dropbench.kernels.layout import LOGGED_MASK, WORD, Event, State
from dropbench.kernels.toolchain.load import STATE, Library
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


class Auditor(Library):
    """The code of runtime/audit.py, with its words, and its table of the blocks of the heap that it entered last."""

    def __init__(self, entry: Path) -> None:
        self.words = np.zeros(Audit.WORDS, np.int64)
        super().__init__(entry, {"dropbench_audit": self.words.ctypes.data})

    def enter(self, heap: Heap, *, by_header: bool = False) -> NDArray[np.int64]:
        """Learn where a heap's blocks start, or its objects. Gives those addresses, and the extent of each block.

        The extent reaches past the last field. A payload is left alone, since it may be vast and never touched.
        """
        image = heap.image
        starts = heap.addresses if by_header else heap.block_addresses()
        extents = image.requests & ~layout.BIG_REQUEST
        widths = np.pad(np.diff(image.offsets), (0, len(extents) - image.objects))
        np.minimum(extents, layout.CHARACTERS_AT + WORD * widths, out=extents)
        blocks = np.stack([starts, extents + heap.addresses - starts])
        self._table = np.zeros((1 << (len(starts) * 5 // 4).bit_length(), 2), np.int64)
        self.words[[Audit.TABLE, Audit.TABLE_MASK]] = self._table.ctypes.data, len(self._table) - 1
        self.call("enter_blocks", *blocks, len(starts))
        return blocks

    def numbers(self, addresses: NDArray[np.int64]) -> NDArray[np.intp]:
        """The blocks at these addresses, in order. Addresses of anything else are passed over."""
        numbers = addresses.copy()
        self.call("number_blocks", numbers, len(numbers))
        return numbers[numbers >= 0]

    def check_poison(self, heap: Heap, blocks: NDArray[np.int64]) -> None:
        number = self.call("first_overwritten", *blocks, heap.image.freed, len(heap.image.freed))
        if number >= 0:
            raise CellError("use after free", f"object number {number} was written to after it was freed")


auditor_of = cache(Auditor)


def check_freed(heap: Heap, freed: NDArray[np.intp], log: Log) -> None:
    """These blocks must be the oracle's, each once, and each external must have been finalized once."""
    image = heap.image
    times = np.bincount(freed, minlength=len(image.freed))
    refuse(times > 1, "double free", "freed more than once")
    refuse((times == 1) & ~image.freed, "early free", "freed while still referenced")
    refuse((times == 0) & image.freed, "leak", "never freed")
    externals = np.flatnonzero((image.tags == kinds.EXTERNAL) & image.freed[: image.objects])
    if not np.array_equal(np.sort(log.addresses(layout.LOGGED_FINALIZER)), np.sort(heap.addresses[externals])):
        raise CellError("wrong finalizer", "the finalizers of the freed externals did not each run once")


def check_balance(excess: int, *, exact: bool = True) -> None:
    """`excess` is how many more blocks are allocated than should be."""
    if excess:
        status, fault = ("leak", "few") if excess > 0 else ("double free", "many")
        amount = f"{abs(excess):,} objects too {fault}" if exact else f"too {fault} objects, by the allocator's books"
        raise CellError(status, f"one sample freed {amount}")


def check_survivors(heap: Heap, headers: NDArray[np.int64]) -> None:
    """The headers of the survivors must have their final counts, their tags, and a constructor's its width."""
    image, survivors = heap.image, heap.survivors
    tags, widths = image.tags[survivors], image.offsets[survivors + 1] - image.offsets[survivors]
    wrong = np.zeros(image.objects, np.bool_)
    wrong[survivors] = (
        (headers.astype(np.int32) != image.final_counts[survivors])
        | ((headers >> 56).astype(np.uint8) != tags)
        | ((headers >> 48 & 0xFF != widths) & (tags <= kinds.LAST_CONSTRUCTOR))
    )
    refuse(wrong, "wrong count", "left with a wrong count or header")


def refuse(faulty: NDArray[np.bool_], status: str, fault: str) -> None:
    if faulty.any():
        raise CellError(
            status, f"{faulty.sum():,} of the heap's objects {fault}, the first being number {faulty.argmax()}"
        )
