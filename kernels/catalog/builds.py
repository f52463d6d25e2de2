"""Which sources make each kind of build."""

from dropbench.errors import InputError
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.native import imports_from_lean
from dropbench.kernels.catalog.strategy import LEANS_LOOP, Strategy
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.toolchain.build import Build, compiled

DFS = "dropbench.kernels.strategies.dfs"
_SEAMS = "dropbench.kernels.seams"
NO_PROBES, PROBES, RARE_KINDS, HAND_BACK = (
    f"{_SEAMS}.{name}" for name in ("no_probes", "probes", "rare_kinds", "hand_back")
)
_DROP = ("dropbench_drop",)


def timed(source: str, allocator: str) -> Build:
    """A strategy as it is measured."""
    return Build((source, *allocator_of(allocator).sources, RARE_KINDS, NO_PROBES), _DROP)


def counting(source: str) -> Build:
    """The same source with probes, logging what it would free."""
    return Build((source, "dropbench.kernels.allocators.recording", RARE_KINDS, PROBES), _DROP)


def driver(allocator: str) -> Build:
    return Build(("dropbench.kernels.runtime.heap", *allocator_of(allocator).sources, NO_PROBES))


def of_strategy(strategy: Strategy, allocator: str) -> dict[str, Build]:
    """The builds that a worker still needs to time and check a strategy.

    A bound replays what its guide did. And where Lean's runtime frees otherwise than the allocator,
    `dfs` takes the objects that a C loop hands back.
    """
    if strategy.code:
        return {}
    if strategy.source is None:
        return {"hand_back": timed(DFS, allocator)} if _runtime_misfits(strategy, allocator) else {}
    builds = {"timed": timed(strategy.source, allocator)}
    if strategy.frees:
        builds["counting"] = counting(strategy.source)
    if strategy.is_bound:
        builds["guide"] = counting(DFS)
    return builds


def built(strategy: Strategy, allocator: str) -> Strategy:
    """The strategy with its machine code for this allocator, which is compiled if it is missing."""
    if strategy.is_native:
        strategy = strategy._replace(library=_library(strategy, allocator))
    builds = of_strategy(strategy, allocator)
    return strategy._replace(code=strategy.code or dict(zip(builds, compiled(list(builds.values())), strict=True)))


def _library(strategy: Strategy, allocator: str) -> str | None:
    other = InputError(f"this loop was kept for another allocator than {allocator}")
    library = strategy.runtime if strategy.is_lean else strategy.libraries.get(_prefix_bytes(allocator), other)
    if isinstance(library, InputError):
        raise library
    if library and _runtime_misfits(strategy, allocator):
        needed = {"own loop"} if strategy.is_lean else imports_from_lean(library) - {LEANS_LOOP}
        if needed:
            fitting = "lean-mimalloc" if find_lean().has_mimalloc else "malloc or -a mimalloc"
            raise InputError(f"this Lean's {min(needed)} cannot free objects of {allocator}; use -a {fitting}")
    return library


def _prefix_bytes(allocator: str) -> int:
    return getattr(allocator_of(allocator), "prefix_bytes", 8)


def _runtime_misfits(strategy: Strategy, allocator: str) -> bool:
    return bool(strategy.runtime) and find_lean().has_mimalloc != (_prefix_bytes(allocator) == 0)
