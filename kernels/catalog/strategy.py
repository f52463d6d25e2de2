"""What a strategy is, from its line in the catalog to the code that a worker loads."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import InputError
from dropbench.kernels.process_layout import LOOP
from dropbench.workloads.spec import Key


class Strategy(NamedTuple):
    """`strategies.find` says what it is, `strategies.resolve` takes its snapshot, and `builds.built` adds its code."""

    summary: str
    path: Path | None = None  # The file in which it is written. Only `resolve` reads that.
    keys: Mapping[str, Key] = {}  # The first, if any, is passed to `drop` as its parameter.
    parameter: int = 0
    is_bound: bool = False  # Then it follows a list worked out beforehand, and suits dead graphs only.
    recycles: bool = False  # Then it defines `allocate`, `deallocate` and `give_back` too.

    # Of a loop in Numba.
    source: str | None = None  # For a build: the name of a module of ours, or LLVM text in the cache.
    code: Mapping[str, Path] = {}  # Object code, by the names in `builds.of_strategy`.

    # Of a native loop.
    symbol: str = "drop"
    libraries: Mapping[int, str | InputError] = {}  # By the prefix of an allocator's small objects, in bytes.
    library: str | None = None  # The one of those that suits the allocator.
    helpers: tuple[str, ...] = ()  # Libraries of the user's own that it needs, in the order to load them.
    runtime: str | None = None  # Lean's, if the loop is in it or calls it.
    preloads: tuple[str, ...] = ()  # What a process must start with, if it is to load that runtime.

    @property
    def is_native(self) -> bool:
        return self.source is None

    @property
    def is_lean(self) -> bool:
        return self.path is None and self.symbol == LOOP
