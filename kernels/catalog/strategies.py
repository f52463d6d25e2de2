"""The strategies that have names, and how a spec becomes a snapshot that can be built or loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from dropbench.errors import InputError
from dropbench.kernels.catalog import kept as kept_code
from dropbench.kernels.catalog import native, revisions
from dropbench.kernels.catalog.builds import counting
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.process_layout import LOOP
from dropbench.kernels.toolchain.build import compiled, translated
from dropbench.kernels.toolchain.tree import Tree
from dropbench.workloads.spec import Key, Spec, whole

__all__ = ["STRATEGIES", "Strategy", "find", "resolve", "taken_once"]

_FOLDER = Path(__file__).parent.with_name("strategies")


def _ours(module: str, summary: str, **facts: Any) -> Strategy:
    path = _FOLDER / f"{module.replace('.', '/')}.py"
    return Strategy(summary, path, source=f"dropbench.kernels.strategies.{module}", **facts)


def _capacity(default: int) -> dict[str, Key]:
    return {"capacity": Key(default, whole(1, 1 << 16), "slots in the ring, of which one stays empty")}


STRATEGIES = {
    "dfs": _ours(
        "dfs",
        "Lean's own order of freeing, written in Numba: dead objects wait in a linked list, and the newest goes first",
    ),
    "deque": _ours(
        "deque",
        "a breadth-first order: dead objects wait in a small queue, the ring, and in a linked list once that is full",
        keys=_capacity(32),
    ),
    "dfs-tail": _ours(
        "dfs_tail",
        "Lean's order of freeing, except that it goes straight on to an object's last field if that dies too",
    ),
    "stackless": _ours(
        "stackless", "a true depth-first order, as in Koka, which finds its way back by reversing pointers"
    ),
    "recursive": _ours(
        "recursive", "a function that calls itself for each dead child, and so overflows the stack on a deep heap"
    ),
    "prefetch": _ours(
        "prefetch",
        "a loop that prefetches each child, and keeps it in a small queue, the ring, until its count is in the cache",
        keys=_capacity(64),
    ),
    "adaptive": _ours(
        "adaptive.loop",
        "Lean's order of freeing, trimmed, which starts to prefetch once it finds that objects lie scattered in memory",
    ),
    "recycle": _ours(
        "recycle.loop",
        "a loop that frees as adaptive does, and hands the newest freed block out again while it is still in the cache",
        recycles=True,
    ),
    "floor": _ours(
        "floor", "a bound on any loop: it does the same work, from a list that was worked out beforehand", is_bound=True
    ),
    "plain-c": Strategy("Lean's order of freeing in C against lean.h, to copy and patch", _FOLDER / "plain.c"),
    "lean": Strategy("the installed Lean's own loop, lean_dec_ref_cold, unchanged", symbol=LOOP),
}

_PARAMETER = {"parameter": Key(0, whole(0, 2**63 - 1), "the second argument of drop")}
_SYMBOL = {"symbol": Key("drop", str, "the function's name")}
_snapshots: ContextVar[dict[tuple[Path | None, str | None], Strategy]] = ContextVar("snapshots")


def find(spec: Spec) -> Strategy:
    """The strategy that a spec names: one of ours, or a user's file. No file is read."""
    if spec.name.lower() in STRATEGIES:
        return STRATEGIES[spec.name.lower()]
    path = spec.path
    if path.suffix not in (".py", *native.COMPILERS) and ".so" not in path.suffixes:
        raise spec.unknown("strategy", STRATEGIES)
    path = path.parent.resolve() / path.name
    if not path.is_file() and (path, None) not in _snapshots.get({}):
        raise InputError(f"there is no strategy file {spec.name!r}")
    if path.suffix == ".py":
        return Strategy(f"a loop in Numba, from {path.name}", path, _PARAMETER, source=str(path))
    return Strategy(f"a loop in C, from {path.name}", path, _PARAMETER | _SYMBOL)


@contextmanager
def taken_once() -> Iterator[None]:
    """Within this block, each file gives the snapshot that it gave first, whatever becomes of it meanwhile."""
    token = _snapshots.set(_snapshots.get({}))
    try:
        yield
    finally:
        _snapshots.reset(token)


def resolve(spec: Spec, revision: str | None = None, kept: str | None = None) -> Strategy:
    """A snapshot of a strategy, with the spec's values in place of its keys.

    It is the strategy as it is now, or as it was at a git revision. With the digest of kept code,
    it is that code, and the spec plays no part.
    """
    if kept:
        return kept_code.strategy_of(kept)
    found = find(spec)
    values = spec.resolve(found.keys)
    snapshots, place = _snapshots.get({}), (found.path, revision)
    if place not in snapshots:
        snapshots[place] = _snapshot_at(found, revision) if revision and found.path else _snapshot(found)
    strategy = snapshots[place]._replace(keys={}, parameter=next(iter(values.values()), 0))
    if strategy.libraries and not strategy.is_lean:
        return native.with_symbol(strategy, values.get("symbol", strategy.symbol))
    return strategy


def _snapshot(strategy: Strategy, tree: Tree | None = None) -> Strategy:
    if strategy.source is None:
        return native.snapshot(strategy)
    if tree is None and not Path(strategy.source).is_absolute():
        return strategy  # Our own sources are read once in a process.
    source = translated(strategy.source, tree)
    return strategy._replace(source=source, recycles=b" @dropbench_give_back(" in Path(source).read_bytes())


def _snapshot_at(strategy: Strategy, revision: str) -> Strategy:
    """The old loop and its helpers, to be linked with today's allocators."""
    assert strategy.path
    old, tree = revisions.as_of(strategy, revision)
    try:
        snapshot = _snapshot(old, tree)
        if snapshot.source:
            compiled([counting(snapshot.source, "flat")])
    except InputError as error:
        raise InputError(f"{strategy.path.name} at revision {revision} cannot run on today's heap: {error}") from None
    return snapshot
