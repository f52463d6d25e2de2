"""What a strategy or an allocator may leave undefined. This source comes last in a build, so theirs win."""

from dropbench.kernels.intrinsics.machine import Address, native, store
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.objects import allocate_block, free_block


@native("alwaysinline")
def allocate(size: int) -> Address:
    return int(allocate_block(size))


@native("alwaysinline")
def deallocate(block: Address, _size: int) -> None:
    free_block(block)


@native()
def give_back() -> None:
    """Nothing was kept."""


@native("alwaysinline")
def allocate_list(size: int) -> Address:
    block: Address = allocate_block(max(size, size_step()))
    if block != NULL:
        store(block, NULL)
    return block


@native("alwaysinline")
def size_step() -> int:
    return WORD


@native("alwaysinline")
def block_of_small(small: Address) -> Address:
    return small
