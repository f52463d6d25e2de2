"""A heap: an image made real on one allocator, which can be restored and dropped again and again."""

import random
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropbench.kernels.heap.arena import Arena
from dropbench.kernels.heap.image import Image
from dropbench.kernels.heap.reset import reset_allocator
from dropbench.kernels.layout import BIG_REQUEST, LINE_BYTES, PREFIX_BYTES, Column
from dropbench.kernels.toolchain.load import Library, on_kernel_thread

CHURN_ROUNDS = 4
# A large predictor learns a heap of 16K objects by heart within a few rounds. This many undo that.
SCRAMBLING_BRANCHES = 1 << 15


class Heap(ABC):
    prefix_bytes = 0  # Between a small object's block and its header.

    def __init__(self, image: Image, driver: Library, *, cold: bool) -> None:
        self.image, self.driver, self._cold = image, driver, cold
        self.addresses = np.zeros(len(image.requests), np.int64)  # Of each block.
        self.roots = np.zeros(len(image.roots), np.int64)
        self._all_objects = np.arange(image.objects, dtype=np.int32)
        self._sorted = np.zeros_like(self.addresses)
        self._spans = np.zeros((0, 2), np.int64)
        self._external_class = np.array([driver.address("finalize"), 0])
        columns = [getattr(image, column.name.lower(), self._external_class) for column in Column]
        self._graph = np.array([column.ctypes.data for column in columns])

    def restore(self) -> None:
        """Put every object back in its place, and the caches into the chosen state."""
        self._rebuild()
        self.set_caches()

    def set_caches(self) -> None:
        """Read the whole heap in order of address, or evict it. Either way, forget its branches."""
        self.driver.call("scramble_predictor", SCRAMBLING_BRANCHES, random.getrandbits(62))
        self.driver.call("chill" if self._cold else "warm", self._spans, len(self._spans))

    def drop(self, *, really_frees: bool = True, by: str = "drop_roots") -> int:
        """Give up the roots to the installed strategy, and return the nanoseconds that it took."""
        elapsed_ns = self.driver.time(by, self.roots, len(self.roots))
        if really_frees:
            self._dropped()
        return elapsed_ns

    def churn(self) -> dict[str, int]:
        """Drop the heap, then build, walk and drop it again from whatever blocks the allocator offers.

        Gives the mean nanoseconds of each phase. Survivors stay where they are throughout.
        """
        image = self.image
        reborn = image.sequence[image.freed[image.sequence]]
        rewritten = np.flatnonzero(image.freed[: image.objects] | (image.final_counts != image.counts))
        rewritten = rewritten.astype(np.int32)
        stack = np.ones(len(image.fields) + 1, np.int64)
        self.drop()
        totals = np.zeros(3, np.int64)
        for _ in range(CHURN_ROUNDS):
            build_ns = self.driver.time("allocate_blocks", self.addresses, image.requests, reborn, len(reborn))
            build_ns += self.driver.time("write_objects", self._graph, self.addresses, rewritten, len(rewritten))
            np.take(self.addresses, image.roots, out=self.roots, mode="clip")
            walk_ns = self.driver.time("walk", self.roots, len(self.roots), stack)
            totals += build_ns, walk_ns, self.drop()
        return dict(zip(("build_ns", "walk_ns", "drop_ns"), (totals // CHURN_ROUNDS).tolist(), strict=True))

    def headers(self, objects: NDArray[np.integer]) -> NDArray[np.int64]:
        """The header words of objects that are still allocated."""
        headers = np.empty(len(objects), np.int64)
        self.driver.call("read_headers", self.addresses[objects], len(objects), headers)
        return headers

    def block_addresses(self) -> NDArray[np.int64]:
        """What the allocator's `free` must be given for each block."""
        return np.where(self.image.requests & BIG_REQUEST, self.addresses, self.addresses - self.prefix_bytes)

    def _allocate(self) -> int:
        blocks = self.image.sequence
        return self.driver.call("allocate_blocks", self.addresses, self.image.requests, blocks, len(blocks))

    def _build(self) -> None:
        """Allocate, deal out the addresses of each size as the placement says, and write the objects."""
        image = self.image
        on_kernel_thread(self._allocate)
        pool = self.addresses[image.by_request]
        for start, end in zip(image.bounds[:-1], image.bounds[1:], strict=True):
            pool[start:end].sort(kind="stable")
        if not np.array_equal(pool, self._sorted):
            self._sorted[:] = pool
            self._spans = _spans(pool, image.requests[image.by_request])
        np.take(pool, image.ranks, out=self.addresses, mode="clip")
        np.take(self.addresses, image.roots, out=self.roots, mode="clip")
        self.driver.call("write_objects", self._graph, self.addresses, self._all_objects, image.objects)

    @abstractmethod
    def _rebuild(self) -> None: ...

    @abstractmethod
    def _dropped(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Give back what is still allocated."""


def _spans(starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[Any]:
    """The stretches of memory that hold these blocks. A gap within a memory page is bridged."""
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], (starts + (sizes & ~BIG_REQUEST))[order]
    apart = starts[1:] - ends[:-1] >= 4096
    return np.column_stack([starts[np.append(True, apart)] & -LINE_BYTES, ends[np.append(apart, True)]])


class FlatHeap(Heap):
    """Built once, and restored by one copy."""

    def __init__(self, image: Image, driver: Library, *, cold: bool = False, huge_pages: bool = False) -> None:
        super().__init__(image, driver, cold=cold)
        # Rounding to a size class and then to pages takes at most two and a half times the room.
        self.arena = Arena(int(image.requests.sum()) * 5 // 2, huge_pages=huge_pages)
        self._build()
        self._snapshot = self.arena.snapshot()
        self._placed: tuple[NDArray[np.int64], NDArray[np.int64]] | None = None

    def churn(self) -> dict[str, int]:
        self._placed = self.addresses.copy(), self.roots.copy()
        return super().churn()

    def _rebuild(self) -> None:
        self.arena.restore(self._snapshot)
        if self._placed:
            (self.addresses[:], self.roots[:]), self._placed = self._placed, None

    def _dropped(self) -> None:
        """The arena keeps its own account."""

    def close(self) -> None:
        """The arena goes with this object."""


class RealHeap(Heap):
    """Allocated afresh for each sample, after the allocator has merged what the last one freed."""

    prefix_bytes = PREFIX_BYTES

    def __init__(self, image: Image, driver: Library, *, cold: bool = False) -> None:
        super().__init__(image, driver, cold=cold)
        self._survivors = np.flatnonzero(~image.freed).astype(np.int32)
        self._allocated = self._survivors[:0]

    def _rebuild(self) -> None:
        self.close()
        self._build()
        self._allocated = self.image.sequence

    def _allocate(self) -> int:
        reset_allocator()  # In the same turn on the kernel thread, or Python would free a block in between.
        return super()._allocate()

    def _dropped(self) -> None:
        self._allocated = self._survivors

    def close(self) -> None:
        blocks, self._allocated = self._allocated, self._survivors[:0]
        self.driver.call("free_blocks", self.addresses, self.image.requests, blocks, len(blocks))
