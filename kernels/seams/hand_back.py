"""Releasing the rare kinds inside a Lean program: by Lean's own loop, which knows its scheduler and GMP."""

from dropbench.kernels.intrinsics.machine import Address, extern, native, store_i32

_stock_loop = extern("__real_lean_dec_ref_cold", returns=False)


@native("noinline", "cold")
def release_rare(dead: Address) -> None:
    store_i32(dead, 1)  # The count was spent, or overwritten by a link.
    _stock_loop(dead)
