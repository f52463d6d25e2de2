"""Releasing the rare kinds inside a Lean program: by Lean's own loop, which knows its scheduler and GMP."""

from dropbench.kernels.intrinsics.machine import Address, extern, native, store_i32
from dropbench.kernels.objects import free_small, tag
from dropbench.workloads.graphs import kinds

_stock_loop = extern("__real_lean_dec_ref_cold", returns=False)


@native("noinline", "cold")
def release_rare(dead: Address) -> None:
    """The fields of a thunk or a ref are the strategy's to visit, as on the gate's heaps, so Lean must not see them."""
    if tag(dead) in (kinds.THUNK, kinds.REF):
        free_small(dead)
        return
    store_i32(dead, 1)  # The count was spent, or overwritten by a link.
    _stock_loop(dead)
