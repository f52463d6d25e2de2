"""Small objects with their size in the word before them, as in a Lean built without mimalloc."""

from dropbench.kernels.intrinsics.machine import Address, load, native, store
from dropbench.kernels.layout import PREFIX_BYTES
from dropbench.kernels.seams.bare import allocate_big, allocate_or_exit, deallocate, free_big

__all__ = ["allocate_big", "allocate_small", "free_big", "free_small"]  # Big objects have no prefix here either.


@native("alwaysinline")
def allocate_small(size: int) -> Address:
    block = allocate_or_exit(size + PREFIX_BYTES)
    store(block, size)
    return block + PREFIX_BYTES


@native("alwaysinline")
def block_of_small(small: Address) -> Address:
    return small - PREFIX_BYTES


@native("alwaysinline")
def free_small(dead: Address) -> None:
    block = dead - PREFIX_BYTES
    deallocate(block, load(block) + PREFIX_BYTES)
