"""Loading a strategy into this process, and making it the one that native code calls."""

from functools import cache
from pathlib import Path

from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.layout import State
from dropbench.kernels.toolchain import foreign
from dropbench.kernels.toolchain.load import STATE, Library, address_in


@cache
def _loaded(entry: Path, free: int) -> Library:
    """Equal builds share one copy, and so one placement in memory."""
    return Library(entry, {"free": free} if free else {})


def install(strategy: Strategy, build: str = "timed", *, free: int = 0) -> None:
    """Use one of a strategy's builds, or its C function. A build may call another function in place of `free`."""
    if strategy.library:
        if strategy.runtime:
            foreign.open_runtime(strategy.runtime)
        for helper in strategy.helpers:
            foreign.open_library(helper, shared=True)
        install_function(address_in(foreign.open_library(strategy.library), strategy.symbol), strategy.parameter)
    else:
        install_function(_loaded(strategy.code[build], free).address("drop"), strategy.parameter)


def install_function(drop: int, parameter: int = 0) -> None:
    """Use the `void drop(void *object, size_t parameter)` at this address."""
    STATE[State.DROP], STATE[State.PARAMETER], STATE[State.NESTING] = drop, parameter, 0
