"""Releasing the kinds that need more than their memory returned, as Lean's runtime does."""

from dropbench.kernels import layout
from dropbench.kernels.intrinsics.machine import Address, call, load, native
from dropbench.kernels.intrinsics.state import add, state
from dropbench.kernels.layout import State
from dropbench.kernels.objects import free_block, free_small, give_up, tag
from dropbench.workloads.graphs import kinds


@native("noinline", "cold")
def release_rare(dead: Address) -> None:
    kind = tag(dead)
    if kind == kinds.BIGNUM:
        free_block(load(dead + layout.LIMBS_AT))
    elif kind == kinds.EXTERNAL:
        call(load(load(dead + layout.CLASS_AT)), load(dead + layout.DATA_AT))
    elif kind in (kinds.TASK, kinds.PROMISE):
        add(state(State.NESTING), 1)
        give_up(load(dead + layout.FIELDS_AT), load(state(State.DROP)), load(state(State.PARAMETER)))
        add(state(State.NESTING), -1)
    free_small(dead)
