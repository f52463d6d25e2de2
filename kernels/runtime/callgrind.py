"""Telling callgrind which instructions to count. Outside valgrind this does nothing."""

from dropbench.kernels.intrinsics import machine
from dropbench.kernels.intrinsics.machine import inline, native, stack_words, store
from dropbench.kernels.layout import WORD

START, STOP, ZERO, DUMP = 0x43540004, 0x43540005, 0x43540001, 0x43540000


@inline
def _request(request: int) -> None:
    arguments = stack_words(6)
    for index in range(6):
        store(arguments + index * WORD, request if index == 0 else 0)
    machine.valgrind_request(arguments)


@native()
def start_counting() -> None:
    _request(START)
    _request(ZERO)


@native()
def stop_counting() -> None:
    """Callgrind writes out the instructions since `start_counting`."""
    _request(DUMP)
    _request(STOP)
