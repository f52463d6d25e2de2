"""For export only: how a Lean built with LEAN_MIMALLOC frees. Its objects have no size prefix."""

from dropbench.kernels.intrinsics.machine import Address, extern, native

_free = extern("mi_free", returns=False)


@native("alwaysinline")
def free_small(dead: Address) -> None:
    _free(dead)


@native("alwaysinline")
def free_big(dead: Address) -> None:
    _free(dead)
