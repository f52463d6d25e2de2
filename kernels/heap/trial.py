"""Strategies loaded into a worker: timing one on a heap, and proving it right."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dropbench.errors import CellError
from dropbench.kernels import layout
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.strategies import Loop
from dropbench.kernels.heap import audit
from dropbench.kernels.heap.audit import Log
from dropbench.kernels.heap.heaps import Entry, FlatHeap, Heap
from dropbench.kernels.layout import LOGGED_MASK, State
from dropbench.kernels.toolchain import foreign
from dropbench.kernels.toolchain.load import STATE, Library, address_in


class Code(NamedTuple):
    """Where a loop's object code is. A C function has none."""

    timed: str | None = None
    counting: str | None = None
    guide: str | None = None  # For a loop that replays: the counting build of the loop to follow.

    @classmethod
    def of(cls, loop: Loop, allocator: str) -> Self:
        return cls(**{name: str(build.entry()) for name, build in builds.of_loop(loop, allocator).items()})


class Trace(NamedTuple):
    """What a checked drop did, in the numbers of the image's objects."""

    freed: NDArray[np.intp]  # In order.
    finalized: NDArray[np.intp]  # In order.
    events: dict[str, int]  # Empty for a C function.


_libraries: dict[tuple[str, int], Library] = {}


def _loaded(entry: str, free: int = 0) -> int:
    """The address of a build's `drop`. Equal builds share one copy, and so one placement in memory."""
    if (entry, free) not in _libraries:
        _libraries[entry, free] = Library(entry, {"free": free} if free else {})
    return _libraries[entry, free].address("drop")


def entry_of(loop: Loop, code: Code) -> Entry:
    if code.timed:
        return Entry(_loaded(code.timed), loop.parameter)
    assert loop.library
    return Entry(address_in(foreign.open_library(loop.library), loop.symbol), loop.parameter)


class Trial:
    """One loop on one heap."""

    def __init__(self, loop: Loop, code: Code, heap: Heap) -> None:
        self.loop, self.code, self.heap = loop, code, heap
        self.entry = entry_of(loop, code)
        self._survivors = int((~heap.image.freed).sum())

    def time_drop(self, by: str = "drop_roots") -> int:
        self._restore()
        elapsed_ns = self.heap.drop(self.entry, really_frees=self.loop.frees, by=by)
        self._check_cheaply()
        return elapsed_ns

    def time_churn(self) -> dict[str, int]:
        self._restore()
        phases = self.heap.churn(self.entry)
        self._check_cheaply()
        audit.check_survivors(self.heap)
        return phases

    def check(self) -> Trace:
        """Raise CellError unless both the counting build and the timed one do just what the oracle says."""
        if not self.loop.frees:
            self.time_drop()
            audit.check_visited(self.heap)
            audit.check_survivors(self.heap)
            return Trace(np.zeros(0, np.intp), np.zeros(0, np.intp), {})
        counted = self.trace() if self.code.counting else None
        observed = self._observe_flat(self.heap) if isinstance(self.heap, FlatHeap) else self._observe_real()
        return counted or observed

    def trace(self) -> Trace:
        """Check the counting build alone."""
        assert self.code.counting
        log = self._record(_loaded(self.code.counting))
        return self._judge(log, self.heap.addresses)._replace(events=log.events)

    def _observe_flat(self, heap: FlatHeap) -> Trace:
        """Run the timed code, and read the free lists that it leaves."""
        self._restore()
        with audit.recording(audit.log_room(heap)) as log:
            heap.drop(self.entry)
            heap.driver.call("record_free_lists", heap.arena.start, heap.arena.end)
        trace = self._judge(log, heap.addresses)
        self._check_cheaply()
        return trace

    def _observe_real(self) -> Trace:
        """Run the timed code with a `free` that only takes notes."""
        stand_in = self.heap.driver.address("record_free")
        if self.code.timed:
            log = self._record(_loaded(self.code.timed, free=stand_in))
        else:
            with foreign.interposed_free(stand_in):
                log = self._record(self.entry.address)
        return self._judge(log, self.heap.block_addresses())

    def _record(self, drop: int) -> Log:
        self._restore()
        with audit.recording(audit.log_room(self.heap)) as log:
            self.heap.drop(Entry(drop, self.loop.parameter), really_frees=False)
        return log

    def _judge(self, log: Log, of_blocks: NDArray[np.int64]) -> Trace:
        freed = audit.blocks_at(log.addresses(layout.LOGGED_FREE), of_blocks)
        audit.check_freed(self.heap, freed, log)
        audit.check_survivors(self.heap)
        finalized = log.addresses(layout.LOGGED_FINALIZER)
        externals = audit.blocks_at(finalized, self.heap.addresses) if len(finalized) else freed[:0]
        return Trace(freed[freed < self.heap.image.objects], externals, {})

    def _check_cheaply(self) -> None:
        if self.loop.frees and isinstance(self.heap, FlatHeap):
            excess = self.heap.arena.blocks_in_use() - self._survivors
            if excess:
                status, fault = ("leak", "few") if excess > 0 else ("double free", "many")
                raise CellError(status, f"one sample freed {abs(excess):,} blocks too {fault}")

    def _restore(self) -> None:
        script = self._script if self.loop.replays else None
        self.heap.restore()
        if script is not None:
            self._replayed = np.where(script < 0, layout.NULL, self.heap.addresses[script])
            STATE[State.CURSOR] = self._replayed.ctypes.data
            self.heap.set_caches()

    @cached_property
    def _script(self) -> NDArray[np.intp]:
        """The objects that the guide decrements, with -1 after each call."""
        assert self.code.guide
        guide = Trial(self.loop._replace(replays=False), self.code, self.heap)
        entries = guide._record(_loaded(self.code.guide)).entries
        entries = entries[np.isin(entries & LOGGED_MASK, (layout.LOGGED_DECREMENT, layout.LOGGED_CALL))]
        objects = audit.blocks_at(entries & ~LOGGED_MASK, self.heap.addresses)
        script = np.where(entries & LOGGED_MASK == layout.LOGGED_CALL, -1, objects)
        return np.append(script[1:], np.full(layout.LOOKAHEAD + 1, -1))
