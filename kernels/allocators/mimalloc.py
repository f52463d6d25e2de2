"""mimalloc, called by its own names, as a Lean built with LEAN_MIMALLOC calls it."""

from dropbench.kernels.intrinsics.machine import Address, extern, native

_malloc, _free = extern("mi_malloc"), extern("mi_free", returns=False)
_usable_size = extern("mi_usable_size", pure=True)


@native("alwaysinline")
def allocate_block(size: int) -> Address:
    return int(_malloc(size))


@native("alwaysinline")
def free_block(block: Address) -> None:
    _free(block)


@native("alwaysinline")
def block_size(block: Address) -> int:
    return int(_usable_size(block))
