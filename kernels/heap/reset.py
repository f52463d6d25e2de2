"""Making a real allocator forget the order in which the last sample freed."""

import ctypes

import numpy as np

from dropbench.kernels.toolchain.load import PROCESS, on_kernel_thread

# glibc keeps up to seven freed blocks of each small size in a cache that nothing flushes. They would
# lie wherever the last drop left them, and break up the free space. So we swap in blocks of our own.
_CACHED_SIZES = np.repeat(np.arange(24, 1033, 16), 7).tolist()
_ballast, _strays = ([0] * len(_CACHED_SIZES), [0] * len(_CACHED_SIZES))  # Made once: growing them would allocate.

_malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", PROCESS))
_free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("free", PROCESS))


def reset_allocator() -> None:
    """Merge all free blocks, and finish any work that the allocator has put off."""
    on_kernel_thread(_reset)


def _reset() -> int:
    if hasattr(PROCESS, "mi_collect"):
        PROCESS.mi_collect(True)
    elif hasattr(PROCESS, "malloc_trim"):
        for index, size in enumerate(_CACHED_SIZES):
            _strays[index] = _malloc(size)
        for blocks in (_ballast, _strays):
            for block in blocks:
                _free(block)
        PROCESS.malloc_trim(ctypes.c_size_t(0))
        for index, size in enumerate(_CACHED_SIZES):
            _ballast[index] = _malloc(size)
    return 0
