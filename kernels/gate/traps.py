"""Heaps that are laid out so that a loop which reads where it should not goes wrong at once."""

import ctypes
import mmap

import numpy as np
from numpy.typing import NDArray

from dropbench.kernels.heap.arena import protect, untouched
from dropbench.kernels.heap.heaps import RealHeap
from dropbench.kernels.layout import BIG_REQUEST, WORD, Column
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

    _homes: NDArray[np.int64] | None = None

    def restore(self) -> None:
        super().restore()
        objects, self._homes = self.image.objects, self.addresses.copy()
        sizes = self.image.requests[:objects] & ~BIG_REQUEST
        self._pages = untouched(objects * 2 * mmap.PAGESIZE).reshape(objects, 2, -1)
        self._pages[np.arange(objects), 0, -1 - sizes // WORD] = sizes  # The size prefix.
        for _, fence in self._pages:
            protect(fence, 0)
        self.addresses[:objects] = self._pages.ctypes.data + (2 * np.arange(objects) + 1) * mmap.PAGESIZE - sizes
        self._write()

    def close(self) -> None:
        if self._homes is not None:
            self.addresses[:] = self._homes
        super().close()
