"""For counting builds: nothing is freed or kept. Each block goes to the check's own function."""

from dropbench.kernels.intrinsics.machine import Address, call, load, native
from dropbench.kernels.intrinsics.state import state
from dropbench.kernels.layout import State


@native("alwaysinline")
def free_block(block: Address) -> None:
    call(load(state(State.RELEASE)), block)


@native("alwaysinline")
def deallocate(block: Address, _size: int) -> None:
    free_block(block)
