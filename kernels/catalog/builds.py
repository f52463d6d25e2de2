"""Which sources make each kind of build."""

from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import STRATEGIES, Loop
from dropbench.kernels.toolchain.build import Build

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


def of_loop(loop: Loop, allocator: str) -> dict[str, Build]:
    """The builds that a worker needs to time and check a loop, by their names in `loops.Code`."""
    if loop.source is None:
        return {}
    builds = {"timed": timed(loop.source, allocator)}
    if loop.frees:
        builds["counting"] = counting(loop.source)
    if loop.replays:
        builds["guide"] = counting(str(STRATEGIES["dfs"].source))
    return builds
