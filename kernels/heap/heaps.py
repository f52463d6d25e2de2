"""A heap: an image made real on one allocator, which can be restored and dropped again and again."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dropbench.kernels.heap.arena import Arena
from dropbench.kernels.heap.image import Image
from dropbench.kernels.heap.real import Account
from dropbench.kernels.heap.spans import heap_spans, visited_spans
from dropbench.kernels.layout import BIG_REQUEST, PAGE_SHIFT, Column
from dropbench.kernels.toolchain.load import Library, on_kernel_thread

CHURN_ROUNDS = 4
# A large predictor learns a heap of 16K objects by heart within a few rounds. This many undo that.
SCRAMBLING_BRANCHES = 1 << 15
STRETCHES_PER_CALL = 32  # Few enough that a call which loses the core is charged for little of the reading.

Result = TypeVar("Result")


class Heap(ABC):
    def __init__(self, image: Image, driver: Library, prefix_bytes: int, *, cold: bool) -> None:
        self.image, self.driver, self._cold = image, driver, cold
        self.prefix_bytes = prefix_bytes  # Between a small object's block and its header.
        self.addresses = np.zeros(len(image.requests), np.int64)  # Of each block.
        self.roots = np.zeros(len(image.roots), np.int64)
        self._all_objects = np.arange(image.objects, dtype=np.int32)
        self._sorted = np.zeros_like(self.addresses)
        self._spans = np.zeros((0, 2), np.int64)
        self._visited_spans = np.zeros((0, 2), np.int64)
        self._external_class = np.array([driver.address("finalize"), 0])
        columns = [getattr(image, column.name.lower()) for column in Column if column < Column.EXTERNAL_CLASS]
        self._graph = np.array([*(column.ctypes.data for column in (*columns, self._external_class)), 0])
        self.survivors = np.flatnonzero(~image.freed[: image.objects])
        self._placed: tuple[NDArray[np.int64], NDArray[np.int64]] | None = None

    @abstractmethod
    def restore(self) -> None:
        """Put every object back in its place."""

    @abstractmethod
    def sample(self, drop: Callable[[], Result]) -> tuple[Result, NDArray[np.int64], int]:
        """Set the caches of a restored heap, and have it dropped.

        Also gives the survivors' headers, and how many more blocks the allocator has in use than it should.
        """

    @abstractmethod
    def close(self) -> None:
        """Give back what is still allocated."""

    def set_caches(self) -> None:
        """Read the whole heap in order of address, or evict it. Either way, forget its branches."""
        self.driver.call("scramble_predictor", SCRAMBLING_BRANCHES, random.getrandbits(62))
        self.driver.call("chill" if self._cold else "warm", self._spans, len(self._spans))

    def drop(self, by: str = "drop_roots", *, gives_back: bool = True) -> int:
        """Give up the roots to the installed strategy, and return the nanoseconds that it took."""
        return self.driver.time(by, self.roots, len(self.roots), gives_back)

    def timed_drop(self) -> int:
        """`drop`, as a sample takes it. A capture goes in stretches, and each is read into the cache off the clock."""
        starts = self.image.starts
        if self._cold or not len(starts):
            return self.drop()

        def in_stretches() -> int:
            elapsed_ns, stretches = 0, len(starts) - 1
            for first in range(0, stretches, STRETCHES_PER_CALL):
                count = min(STRETCHES_PER_CALL, stretches - first)
                places = starts[first:], count, self.roots, self._visited_spans
                elapsed_ns += self.driver.time("drop_stretches", *places, int(first + count == stretches))
            return elapsed_ns

        return on_kernel_thread(in_stretches)

    def churning(self, allocator: Library) -> Callable[[], dict[str, int]]:
        """A function that drops the heap, then builds, walks and drops it again from the blocks that are on offer.

        It gives the mean nanoseconds of each phase. Survivors stay where they are throughout. A strategy that
        recycles keeps its blocks from round to round, and gives them back within the last drop.
        """
        image = self.image
        reborn = image.sequence[image.freed[image.sequence]]
        rewritten = np.flatnonzero(image.freed[: image.objects] | (image.final_counts != image.counts))
        rewritten = rewritten.astype(np.int32)
        stack, roots = np.ones(len(image.fields) + 1, np.int64), image.roots.astype(np.intp)
        self._placed = self.addresses.copy(), self.roots.copy()

        def churn() -> dict[str, int]:
            self.drop(gives_back=False)
            totals = dict.fromkeys(("build_ns", "walk_ns", "drop_ns"), 0)
            for left in reversed(range(CHURN_ROUNDS)):
                build_ns = allocator.time("allocate_blocks", self.addresses, image.requests, reborn, len(reborn))
                build_ns += self.driver.time("write_objects", self._graph, self.addresses, rewritten, len(rewritten))
                np.take(self.addresses, roots, out=self.roots, mode="clip")
                totals["build_ns"] += build_ns
                totals["walk_ns"] += self.driver.time("walk", self.roots, len(self.roots), stack)
                totals["drop_ns"] += self.drop(gives_back=not left)
            return {phase: total // CHURN_ROUNDS for phase, total in totals.items()}

        return churn

    @contextmanager
    def moved(self, objects: NDArray[np.intp], addresses: NDArray[np.int64]) -> Iterator[None]:
        """Build a restored heap again with these objects elsewhere, for a drop that frees nothing."""
        homes, self.addresses[objects] = self.addresses[objects], addresses
        self._write()
        try:
            yield
        finally:
            self.addresses[objects] = homes
            np.take(self.addresses, self.image.roots, out=self.roots, mode="clip")

    def headers(self, objects: NDArray[np.integer]) -> NDArray[np.int64]:
        """The header words of objects that are still allocated."""
        headers = np.empty(len(objects), np.int64)
        self.driver.call("read_headers", self.addresses[objects], len(objects), headers)
        return headers

    def block_addresses(self) -> NDArray[np.int64]:
        """What the allocator's `free` must be given for each block."""
        return np.where(self.image.requests & BIG_REQUEST, self.addresses, self.addresses - self.prefix_bytes)

    def _allocate(self) -> None:
        blocks = self.image.sequence
        self.driver.call("allocate_blocks", self.addresses, self.image.requests, blocks, len(blocks))

    def _build(self) -> None:
        """Allocate, deal out the addresses of each size as the placement says, and write the objects."""
        image = self.image
        self._allocate()
        pool = self.addresses[image.by_request]
        for start, end in zip(image.bounds[:-1], image.bounds[1:], strict=True):
            pool[start:end].sort(kind="stable")
        np.take(pool, image.ranks, out=self.addresses, mode="clip")
        if not np.array_equal(pool, self._sorted):
            self._sorted[:] = pool
            self._spans, self._visited_spans = self._spans_of(pool), visited_spans(image, self.addresses)
        self._write()

    def _spans_of(self, by_rank: NDArray[np.int64]) -> NDArray[Any]:
        return heap_spans(self.image, by_rank)

    def _write(self) -> None:
        np.take(self.addresses, self.image.roots, out=self.roots, mode="clip")
        self.driver.call("write_objects", self._graph, self.addresses, self._all_objects, self.image.objects)


class FlatHeap(Heap):
    """Built once, and restored by one copy."""

    def __init__(self, image: Image, driver: Library, *, cold: bool = False, huge_pages: bool = False) -> None:
        super().__init__(image, driver, 0, cold=cold)
        # Rounding to a size class and then to pages takes at most two and a half times the room.
        self.arena = Arena(int(image.requests.sum()) * 5 // 2, huge_pages=huge_pages)
        self._build()
        self._snapshot = self.arena.snapshot()
        self._surviving_blocks = int((~image.freed).sum())

    def _spans_of(self, by_rank: NDArray[np.int64]) -> NDArray[Any]:
        """A large heap with no bystanders fills the arena but for a page of each size, so no sorting is needed."""
        start, end, most_spare_bytes = self.arena.start, self.arena.end, len(self.image.bounds) << PAGE_SHIFT
        if self.image.own_blocks == len(by_rank) and most_spare_bytes <= (end - start) // 20:
            return np.array([[start, end]])
        return super()._spans_of(by_rank)

    def restore(self) -> None:
        self.arena.restore(self._snapshot)
        if self._placed:
            (self.addresses[:], self.roots[:]), self._placed = self._placed, None

    def sample(self, drop: Callable[[], Result]) -> tuple[Result, NDArray[np.int64], int]:
        self.set_caches()
        return drop(), self.headers(self.survivors), self.excess_blocks()

    def excess_blocks(self) -> int:
        return self.arena.blocks_in_use() - self._surviving_blocks

    def close(self) -> None:
        """The arena goes with this object."""


class RealHeap(Heap):
    """Allocated afresh for each sample, after the allocator has merged what the last one freed."""

    def __init__(self, image: Image, driver: Library, prefix_bytes: int, *, cold: bool = False) -> None:
        super().__init__(image, driver, prefix_bytes, cold=cold)
        self._surviving_blocks = np.flatnonzero(~image.freed).astype(np.int32)
        self._allocated = self._surviving_blocks[:0]
        self._account = Account()

    def restore(self) -> None:
        self.close()
        self._build()
        self._allocated = self.image.sequence

    def _allocate(self) -> None:
        self._account.taking(super()._allocate)

    def sample(self, drop: Callable[[], Result]) -> tuple[Result, NDArray[np.int64], int]:
        addresses, headers = self.addresses[self.survivors], np.empty(len(self.survivors), np.int64)

        def drop_and_close() -> Result:
            self.set_caches()
            self._allocated = self._surviving_blocks
            result = drop()
            self.driver.call("read_headers", addresses, len(addresses), headers)
            self.close()
            return result

        return self._account.returning(drop_and_close), headers, self._account.excess_blocks()

    def close(self) -> None:
        blocks, self._allocated = self._allocated, self._allocated[:0]
        self.driver.call("free_blocks", self.addresses, self.image.requests, blocks, len(blocks), self.prefix_bytes)
