"""Objects that fill their blocks from the start, as in a Lean built with LEAN_MIMALLOC.

A dead object's size field is lost to the list link, so the size of a small one is the allocator's to tell.
"""

from dropbench.kernels.intrinsics.machine import Address, extern, inline, native, unlikely
from dropbench.kernels.layout import EXIT_HEAP_EXHAUSTED, NULL
from dropbench.kernels.objects import big_bytes

_allocate, deallocate = extern("dropbench_allocate"), extern("dropbench_deallocate", returns=False)
_block_size = extern("dropbench_block_size")
_exit = extern("_exit", returns=False, cold=True)


@inline
def allocate_or_exit(size: int) -> Address:
    block: Address = _allocate(size)
    if unlikely(block == NULL):
        _exit(EXIT_HEAP_EXHAUSTED)
    return block


@native("alwaysinline")
def allocate_small(size: int) -> Address:
    return allocate_or_exit(size)


@native("alwaysinline")
def allocate_big(size: int) -> Address:
    return allocate_or_exit(size)


@native("alwaysinline")
def free_small(dead: Address) -> None:
    deallocate(dead, _block_size(dead))


@native("alwaysinline")
def free_big(dead: Address) -> None:
    deallocate(dead, big_bytes(dead))
