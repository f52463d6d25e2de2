"""The process's `malloc` and `free`, used as Lean uses them when it is built without mimalloc."""

from dropbench.kernels.intrinsics.machine import Address, extern, inline, native, store, unlikely
from dropbench.kernels.layout import EXIT_HEAP_EXHAUSTED, NULL, PREFIX_BYTES

_malloc, _free = extern("malloc"), extern("free", returns=False)
_exit = extern("_exit", returns=False, cold=True)


@inline
def _allocate(size: int) -> Address:
    block: Address = _malloc(size)
    if unlikely(block == NULL):
        _exit(EXIT_HEAP_EXHAUSTED)
    return block


@native("alwaysinline")
def allocate_small(size: int) -> Address:
    block = _allocate(size + PREFIX_BYTES)
    store(block, size)
    return block + PREFIX_BYTES


@native("alwaysinline")
def allocate_big(size: int) -> Address:
    return _allocate(size)


@native("alwaysinline")
def free_small(dead: Address) -> None:
    _free(dead - PREFIX_BYTES)


@native("alwaysinline")
def free_big(dead: Address) -> None:
    _free(dead)
