"""For counting builds: frees nothing, but logs each block and ruins it, so that a use after free shows."""

from dropbench.kernels.intrinsics.machine import Address, native, store
from dropbench.kernels.intrinsics.state import record
from dropbench.kernels.layout import BOXED_ZERO, WORD
from dropbench.kernels.objects import constructor_fields, is_constructor


@native("noinline")
def free_small(dead: Address) -> None:
    if is_constructor(dead):
        start, end = constructor_fields(dead)
        for slot in range(start, end, WORD):
            store(slot, BOXED_ZERO)
    free_big(dead)


@native("noinline")
def free_big(dead: Address) -> None:
    record(dead)
    store(dead, 1)  # An empty constructor with one reference: any further decrement frees it twice.
