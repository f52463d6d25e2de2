"""The process's real allocator: making it forget the last sample, and asking it how much is in use."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np

from dropbench.kernels.toolchain.load import PROCESS, on_kernel_thread

Result = TypeVar("Result")

# Python takes a few blocks itself. An account is always right to within the second of these, and mostly the first.
UNSEEN_BLOCKS, DOUBTFUL_BLOCKS = 64, 2048

_IS_MIMALLOC = hasattr(PROCESS, "mi_collect")  # Settled now: a library that is opened later serves no heap.
_IS_GLIBC = not _IS_MIMALLOC and hasattr(PROCESS, "malloc_trim")
_CACHED_SIZES = range(24, 1033, 16)  # Those of which glibc keeps freed blocks in a cache that nothing flushes.
_MOST_CACHED = 512
_LEAST_BYTES = 32  # Of a block of glibc's.

_malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", PROCESS))
_free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("free", PROCESS))


def reset_allocator() -> int:
    """Merge all free blocks, and finish any work that the allocator has put off. Gives how much is in use."""
    return on_kernel_thread(_reset_glibc if _IS_GLIBC else _reset_other)


def _reset_other() -> int:
    if _IS_MIMALLOC:
        PROCESS.mi_collect(True)
    return _in_use()


def _reset_glibc() -> int:
    """Cached blocks would lie wherever the last drop left them, and break up the free space. So ours go in.

    glibc counts its cache as in use. It is full at the moment of counting, so that it always counts the same.
    """
    sizes, ballast, strays = _ballast()
    for index, size in enumerate(sizes):
        strays[index] = _malloc(size)
    for blocks in (ballast, strays):
        for block in blocks:
            _free(block)
    PROCESS.malloc_trim(ctypes.c_size_t(0))
    in_use = _in_use()
    for index, size in enumerate(sizes):
        ballast[index] = _malloc(size)
    return in_use


@cache
def _ballast() -> tuple[list[int], list[int], list[int]]:
    """The sizes that fill the cache, and two lists as long. They are made once, since growing them would allocate."""
    sizes = np.repeat(_CACHED_SIZES, cached_blocks()).tolist()
    return sizes, [0] * len(sizes), [0] * len(sizes)


@cache
def cached_blocks() -> int:
    """How many of a size glibc caches, which depends on its version and tunables."""
    size, blocks = _CACHED_SIZES[-1], [0] * _MOST_CACHED
    for index in range(_MOST_CACHED):
        blocks[index] = _malloc(size)
    in_use = _glibc_bytes()
    for block in blocks:
        _free(block)
    return _MOST_CACHED - round((in_use - _glibc_bytes()) % 2**32 / (size + 8))


_MallocInfo = type("_MallocInfo", (ctypes.Structure,), {"_fields_": [("words", ctypes.c_uint * 10)]})
_VISITOR = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.POINTER(ctypes.c_size_t))


@cache
def _function(name: str, returns: Any) -> Any:
    return ctypes.CFUNCTYPE(returns)((name, PROCESS))


def _glibc_bytes() -> int:
    """In its own mappings and in its arenas, modulo 2**32."""
    words = _function("mallinfo", _MallocInfo)().words
    return int(words[4] + words[7])


def _mimalloc_blocks() -> int:
    used = 0

    def add(_heap: int, area: Any) -> bool:
        nonlocal used
        used += area[3]
        return True

    heap = _function("mi_heap_main" if hasattr(PROCESS, "mi_heap_main") else "mi_heap_get_default", ctypes.c_void_p)()
    PROCESS.mi_heap_visit_blocks(ctypes.c_void_p(heap), False, _VISITOR(add), None)
    return used


def _in_use() -> int:
    return _mimalloc_blocks() if _IS_MIMALLOC else _glibc_bytes() if _IS_GLIBC else 0


class Account:
    """What a heap took from the allocator and has yet to return, by the allocator's own books.

    Nothing is added to the code that is timed. Each piece of work runs in one turn on the kernel thread,
    while the rest of Python waits, so all that it changes is its own.
    """

    def __init__(self) -> None:
        self._owed = 0

    def taking(self, work: Callable[[], object] = lambda: None) -> None:
        """Reset the allocator, and run work that allocates the heap."""

        def booked() -> int:
            before = reset_allocator()
            work()
            return _in_use() - before

        self._owed = on_kernel_thread(booked)

    def returning(self, work: Callable[[], Result]) -> Result:
        """Run work after which the heap should be gone."""

        def booked() -> Result:
            before = _in_use()
            result = work()
            self._owed += reset_allocator() - before
            return result

        return on_kernel_thread(booked)

    def excess_blocks(self) -> int:
        """About how many blocks were not returned, or 0 if the books cannot tell that from none."""
        owed = (self._owed + 2**28) % 2**32 - 2**28
        blocks = owed // _LEAST_BYTES if _IS_GLIBC else owed
        return blocks if blocks > UNSEEN_BLOCKS else 0
