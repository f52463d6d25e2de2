"""Which sources make each kind of build."""

from dropbench.errors import InputError
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.native import imports_from_lean
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.process_layout import LOOP
from dropbench.kernels.toolchain.build import Build, compiled

DFS = "dropbench.kernels.strategies.dfs"
_SEAMS = "dropbench.kernels.seams"
NO_PROBES, PROBES, RARE_KINDS, HAND_BACK = (
    f"{_SEAMS}.{name}" for name in ("no_probes", "probes", "rare_kinds", "hand_back")
)
_RUNTIME = "dropbench.kernels.runtime"
_HEAP = ("drop_roots", "allocate_blocks", "free_blocks", "write_objects", "read_headers", "finalize")
_SAMPLES = ("drop_roots_counted", "drop_stretches", "walk", "warm", "chill", "scramble_predictor", "record_free_lists")

AUDIT = Build((f"{_RUNTIME}.audit",))


def symbols(*names: str) -> tuple[str, ...]:
    return tuple(f"dropbench_{name}" for name in names)


def timed(source: str, allocator: str, *, recycles: bool = False) -> Build:
    """A strategy as it is measured. One that recycles also allocates the blocks of a churn."""
    sources = (source, *allocator_of(allocator).sources, RARE_KINDS, NO_PROBES)
    if recycles:
        return Build((*sources, f"{_RUNTIME}.heap"), symbols("drop", "give_back", "allocate_blocks"))
    return Build(sources, symbols("drop"))


def counting(source: str, allocator: str) -> Build:
    """The same source with probes, passing on each block that it would free or keep."""
    sources = ("dropbench.kernels.allocators.recording", source, *allocator_of(allocator).sources, RARE_KINDS, PROBES)
    return Build(sources, symbols("drop", "give_back"))


def ledger(source: str) -> Build:
    """A recycling strategy over an allocator that knows who holds each block."""
    return Build((f"{_RUNTIME}.ledger", source, NO_PROBES), symbols("play", "flood"))


def driver(allocator: str, *, times: bool = True) -> Build:
    """What builds and drops a heap. The gate takes no time, and need not wait for that part to compile."""
    sources = (f"{_RUNTIME}.heap", *allocator_of(allocator).sources, NO_PROBES)
    if times:
        return Build((*sources, f"{_RUNTIME}.samples"), symbols(*_HEAP, *_SAMPLES))
    return Build(sources, symbols(*_HEAP))


def of_strategy(strategy: Strategy, allocator: str) -> dict[str, Build]:
    """The builds that a worker still needs to time and check a strategy.

    A bound replays what its guide did. And where Lean's runtime frees otherwise than the allocator,
    `dfs` takes the objects that a C loop hands back.
    """
    if strategy.code:
        return {}
    if strategy.source is None:
        return {"hand_back": timed(DFS, allocator)} if _runtime_misfits(strategy, allocator) else {}
    builds = {"timed": timed(strategy.source, allocator, recycles=strategy.recycles)}
    builds["counting"] = counting(strategy.source, allocator)
    if strategy.recycles:
        builds["ledger"] = ledger(strategy.source)
    if strategy.is_bound:
        builds["guide"] = counting(DFS, allocator)
    return builds


def built(strategy: Strategy, allocator: str) -> Strategy:
    """The strategy with its machine code for this allocator, which is compiled if it is missing."""
    if strategy.is_native:
        strategy = strategy._replace(library=_library(strategy, allocator))
    builds = of_strategy(strategy, allocator)
    return strategy._replace(code=strategy.code or dict(zip(builds, compiled(list(builds.values())), strict=True)))


def _library(strategy: Strategy, allocator: str) -> str | None:
    other = InputError(f"this loop was kept for another allocator than {allocator}")
    library = (
        strategy.runtime if strategy.is_lean else strategy.libraries.get(allocator_of(allocator).prefix_bytes, other)
    )
    if isinstance(library, InputError):
        raise library
    if library and _runtime_misfits(strategy, allocator):
        needed = {"own loop"} if strategy.is_lean else imports_from_lean(library) - {LOOP}
        if needed:
            fitting = "lean-mimalloc" if find_lean().has_mimalloc else "malloc or -a mimalloc"
            raise InputError(f"this Lean's {min(needed)} cannot free objects of {allocator}; use -a {fitting}")
    return library


def _runtime_misfits(strategy: Strategy, allocator: str) -> bool:
    return bool(strategy.runtime) and find_lean().has_mimalloc != (allocator_of(allocator).prefix_bytes == 0)
