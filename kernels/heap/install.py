"""Loading a strategy into this process, and making it the one that native code calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.heap import foreign
from dropbench.kernels.layout import NULL, State
from dropbench.kernels.process_layout import LOOP
from dropbench.kernels.toolchain.load import FREES, STATE, Copies, Library, address_in


@cache
def _copies(entry: Path, free: int) -> Copies:
    return Copies(entry, dict.fromkeys(FREES, free) if free else {})


def loaded(entry: Path, free: int) -> Library:
    """Equal builds share one copy, and so one placement in memory. A copy may call another function to free."""
    return _copies(entry, free).current()


def install(strategy: Strategy, build: str = "timed", *, free: int = NULL) -> None:
    """Use one of a strategy's builds, or its C function."""
    if not strategy.library:
        install_from(loaded(strategy.code[build], free), strategy.parameter)
        return
    for needed in filter(None, (strategy.runtime, *strategy.helpers)):
        foreign.open_library(needed, shared=True)
    if "hand_back" in strategy.code:
        foreign.bind(strategy.library, LOOP, loaded(strategy.code["hand_back"], free).address("drop"))
    install_function(address_in(foreign.open_library(strategy.library), strategy.symbol), strategy.parameter)


def install_from(library: Library, parameter: int) -> None:
    install_function(library.address("drop"), parameter)
    if library.defines("give_back"):
        STATE[State.GIVE_BACK] = library.address("give_back")


def install_function(drop: int, parameter: int = 0) -> None:
    """Use the `void drop(void *object, size_t parameter)` at this address."""
    STATE[[State.DROP, State.PARAMETER, State.NESTING, State.GIVE_BACK]] = drop, parameter, 0, NULL
    STATE[State.THREAD : State.EVENTS] = 0


@contextmanager
def diverted(strategy: Strategy, build: str, stand_in: int) -> Iterator[None]:
    """Install a strategy so that each block which it frees goes to another function."""
    STATE[State.RELEASE] = stand_in
    install(strategy, build, free=stand_in if build == "timed" else NULL)
    if strategy.library:
        with foreign.interposed_free(stand_in, strategy.runtime):
            yield
    else:
        yield
