"""The clock, as native code reads it."""

from time import CLOCK_MONOTONIC

from dropbench.kernels.intrinsics.machine import extern, load, native, stack_words
from dropbench.kernels.layout import WORD

_clock_gettime = extern("clock_gettime")


@native("noinline")
def now_ns() -> int:
    clock = stack_words(2)
    _clock_gettime(CLOCK_MONOTONIC, clock)
    return load(clock) * 1_000_000_000 + load(clock + WORD)
