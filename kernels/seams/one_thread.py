"""A thread's own words in a worker, where all kernels run on one thread."""

from dropbench.kernels.intrinsics.machine import Address, native
from dropbench.kernels.intrinsics.state import state
from dropbench.kernels.layout import State


@native("alwaysinline")
def thread_words() -> Address:
    return state(State.THREAD)
