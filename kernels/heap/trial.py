"""Strategies loaded into a worker: timing one on a heap, and proving it right."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropbench.kernels import layout
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.heap import audit
from dropbench.kernels.heap.audit import Log
from dropbench.kernels.heap.heaps import FlatHeap, Heap
from dropbench.kernels.heap.install import install
from dropbench.kernels.layout import LOGGED_MASK, State
from dropbench.kernels.toolchain import foreign
from dropbench.kernels.toolchain.load import STATE


class Trace(NamedTuple):
    """What a checked drop did, in the numbers of the image's objects."""

    freed: NDArray[np.intp]  # In order.
    finalized: NDArray[np.intp]  # In order.
    events: dict[str, int]  # Empty for a C function.


class Trial:
    """One strategy on one heap."""

    def __init__(self, strategy: Strategy, heap: Heap) -> None:
        self.strategy, self.heap = strategy, heap
        self._survivors = int((~heap.image.freed).sum())

    def time_drop(self, by: str = "drop_roots") -> int:
        self._restore()
        elapsed_ns = self.heap.drop(really_frees=self.strategy.frees, by=by)
        self._check_balance()
        return elapsed_ns

    def time_churn(self) -> dict[str, int]:
        self._restore()
        phases = self.heap.churn()
        self._check_balance()
        audit.check_survivors(self.heap)
        return phases

    def check(self) -> Trace:
        """Raise CellError unless both the counting build and the timed one do just what the oracle says."""
        if not self.strategy.frees:
            self.time_drop()
            audit.check_visited(self.heap)
            audit.check_survivors(self.heap)
            return Trace(np.zeros(0, np.intp), np.zeros(0, np.intp), {})
        counted = None if self.strategy.is_native else self.trace()
        observed = self._observe_flat(self.heap) if isinstance(self.heap, FlatHeap) else self._observe_real()
        return counted or observed

    def trace(self) -> Trace:
        """Check the counting build alone."""
        log = self._record("counting")
        return self._judge(log, self.heap.addresses)._replace(events=log.events)

    def _observe_flat(self, heap: FlatHeap) -> Trace:
        """Run the timed code, and read the free lists that it leaves."""
        self._restore()
        with audit.recording(audit.log_room(heap)) as log:
            heap.drop()
            heap.driver.call("record_free_lists", heap.arena.start, heap.arena.end)
        trace = self._judge(log, heap.addresses)
        self._check_balance()
        return trace

    def _observe_real(self) -> Trace:
        """Run the timed code with a `free` that only takes notes."""
        stand_in = self.heap.driver.address("record_free")
        install(self.strategy)  # A library must be open before its calls can be diverted.
        with foreign.interposed_free(stand_in):
            log = self._record("timed", free=stand_in)
        return self._judge(log, self.heap.block_addresses())

    def _record(self, build: str, free: int = 0) -> Log:
        self._restore()
        install(self.strategy, build, free=free)
        with audit.recording(audit.log_room(self.heap)) as log:
            self.heap.drop(really_frees=False)
        return log

    def _judge(self, log: Log, of_blocks: NDArray[np.int64]) -> Trace:
        freed = audit.blocks_at(log.addresses(layout.LOGGED_FREE), of_blocks)
        audit.check_freed(self.heap, freed, log)
        audit.check_survivors(self.heap)
        finalized = log.addresses(layout.LOGGED_FINALIZER)
        externals = audit.blocks_at(finalized, self.heap.addresses) if len(finalized) else freed[:0]
        return Trace(freed[freed < self.heap.image.objects], externals, {})

    def _check_balance(self) -> None:
        if self.strategy.frees and isinstance(self.heap, FlatHeap):
            audit.check_balance(self.heap.arena.blocks_in_use() - self._survivors)

    def _restore(self) -> None:
        script = self._script if self.strategy.is_bound else None
        install(self.strategy)
        self.heap.restore()
        if script is not None:
            self._replayed = np.where(script < 0, layout.NULL, self.heap.addresses[script])
            STATE[State.CURSOR] = self._replayed.ctypes.data
            self.heap.set_caches()

    @cached_property
    def _script(self) -> NDArray[np.intp]:
        """The objects that the guide decrements, with -1 after each call."""
        guide = Trial(self.strategy._replace(is_bound=False), self.heap)
        entries = guide._record("guide").entries
        entries = entries[np.isin(entries & LOGGED_MASK, (layout.LOGGED_DECREMENT, layout.LOGGED_CALL))]
        objects = audit.blocks_at(entries & ~LOGGED_MASK, self.heap.addresses)
        script = np.where(entries & LOGGED_MASK == layout.LOGGED_CALL, -1, objects)
        return np.append(script[1:], np.full(layout.LOOKAHEAD + 1, -1))
