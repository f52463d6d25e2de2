"""Which sources make each kind of build."""

from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import STRATEGIES, Strategy
from dropbench.kernels.toolchain.build import Build, compiled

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
    """The builds that a worker needs to time and check a strategy. A bound replays what its guide did."""
    if strategy.source is None:
        return {}
    builds = {"timed": timed(strategy.source, allocator)}
    if strategy.frees:
        builds["counting"] = counting(strategy.source)
    if strategy.is_bound:
        builds["guide"] = counting(str(STRATEGIES["dfs"].source))
    return builds


def built(strategy: Strategy, allocator: str) -> Strategy:
    """The strategy with its machine code for this allocator, which is compiled if it is missing."""
    builds = of_strategy(strategy, allocator)
    return strategy._replace(code=dict(zip(builds, compiled(list(builds.values())), strict=True)))
