"""The two phases of a run. Each gives the nanoseconds that it took."""

from dropbench.kernels.intrinsics.machine import Address, extern, load, native, store
from dropbench.kernels.layout import WORD
from dropbench.kernels.objects import words
from dropbench.kernels.programs.globals import Global
from dropbench.kernels.runtime import callgrind, clock
from dropbench.kernels.runtime.program.core import give_back, word

_build_constants, _main = extern("dropbench_build_constants"), extern("dropbench_main")
_copy = extern("memcpy")


@native("noinline")
def start_up(plan: Address) -> int:
    """Load the statics as a dynamic linker would, and build the constants.

    `plan` holds where the image goes, where it is, its size, and the bounds of a list of its pointers.
    """
    started, base = clock.now_ns(), load(plan)
    _copy(base, load(plan + WORD), load(plan + 2 * WORD))
    for offset in words(load(plan + 3 * WORD), load(plan + 4 * WORD)):
        store(base + offset, load(base + offset) + base)
    _build_constants()
    return clock.now_ns() - started


@native("noinline")
def run(argument: int) -> int:
    started = clock.now_ns()
    store(word(Global.ANSWER), _main(argument))
    give_back()  # A strategy that recycles pays for the blocks that it still holds.
    return clock.now_ns() - started


@native()
def run_under_callgrind(argument: int) -> int:
    callgrind.start_counting()
    elapsed_ns = run(argument)
    callgrind.stop_counting()
    return elapsed_ns
