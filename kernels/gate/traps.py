"""Heaps that are laid out so that a loop which reads where it should not goes wrong at once."""

import ctypes
import mmap
from contextlib import ExitStack

import numpy as np

from dropbench.kernels.heap.arena import protect, untouched
from dropbench.kernels.heap.heaps import RealHeap
from dropbench.kernels.heap.image import Image
from dropbench.kernels.layout import BIG_REQUEST, WORD, Column
from dropbench.kernels.toolchain.load import Library
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import least_sizes


class BaitedHeap(RealHeap):
    """Its scalars have every bit in use, and the word past an object's last field looks like a wild pointer."""

    def set_caches(self) -> None:
        """The gate takes no time."""

    def _write(self) -> None:
        image = self.image
        self._graph[Column.SCALAR_STEP] = 0x1E3779B97F4A7C15
        super()._write()
        ends = least_sizes(image.tags, np.diff(image.offsets))
        has_room = (image.sizes > ends) & (image.tags != kinds.BIGNUM)
        for address in (self.addresses[: image.objects] + ends)[has_room].tolist():
            ctypes.c_int64.from_address(address).value = WORD


class FencedHeap(BaitedHeap):
    """Each object ends a page, and the next page cannot be read. It suits only drops that free nothing."""

    def __init__(self, image: Image, driver: Library, prefix_bytes: int) -> None:
        super().__init__(image, driver, prefix_bytes)
        self._move = ExitStack()

    def restore(self) -> None:
        super().restore()
        objects = np.arange(self.image.objects)
        sizes = self.image.requests[objects] & ~BIG_REQUEST
        self._pages = untouched(len(objects) * 2 * mmap.PAGESIZE).reshape(len(objects), 2, -1)
        self._pages[objects, 0, -1 - sizes // WORD] = sizes  # The size prefix.
        for _, fence in self._pages:
            protect(fence, 0)
        fences = self._pages.ctypes.data + (2 * objects + 1) * mmap.PAGESIZE
        self._move.enter_context(self.moved(objects, fences - sizes))

    def close(self) -> None:
        self._move.close()
        super().close()
