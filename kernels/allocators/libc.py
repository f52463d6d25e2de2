"""The process's `malloc` and `free`, whichever library serves them."""

from dropbench.kernels.intrinsics.machine import Address, extern, native

_malloc, _free = extern("malloc"), extern("free", returns=False)


@native("alwaysinline")
def allocate_block(size: int) -> Address:
    return int(_malloc(size))


@native("alwaysinline")
def free_block(block: Address) -> None:
    _free(block)
