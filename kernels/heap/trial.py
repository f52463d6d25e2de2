"""One strategy on one heap: timing it, and proving it right."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropbench.errors import CellError
from dropbench.kernels import layout
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.heap import audit, watch
from dropbench.kernels.heap.audit import Auditor, Log
from dropbench.kernels.heap.heaps import FlatHeap, Heap, Result
from dropbench.kernels.heap.install import diverted, install, loaded
from dropbench.kernels.heap.real import DOUBTFUL_BLOCKS
from dropbench.kernels.heap.recycling import check_recycling
from dropbench.kernels.layout import LOGGED_MASK, State
from dropbench.kernels.toolchain.load import STATE


class Trace(NamedTuple):
    """What a checked drop did, in the numbers of the image's objects."""

    freed: NDArray[np.intp]  # In order.
    finalized: NDArray[np.intp]  # In order.
    events: dict[str, int]  # Empty for a C function.


class Trial:
    def __init__(self, strategy: Strategy, heap: Heap, audit_code: Path) -> None:
        self.strategy, self.heap, self._audit_code = strategy, heap, audit_code

    @property
    def _auditor(self) -> Auditor:
        return audit.auditor_of(self._audit_code)

    def time_drop(self) -> int:
        return self._sample(lambda: self.heap.timed_drop)

    def count_drop(self) -> None:
        """Drop the heap just once, between callgrind's requests."""
        self._sample(lambda: partial(self.heap.drop, "drop_roots_counted"), may_repeat=False)

    def time_drop_within(self, turn: AbstractContextManager[None]) -> int:
        """Only the drop is inside `turn`. If it leaves a few blocks in doubt, one more settles that, untimed."""
        self._restore()
        with turn:
            elapsed_ns, headers, excess = self.heap.sample(self.heap.timed_drop)
        audit.check_survivors(self.heap, headers)
        if isinstance(self.heap, FlatHeap) or excess > DOUBTFUL_BLOCKS:
            audit.check_balance(excess, exact=isinstance(self.heap, FlatHeap))
        elif excess:
            self.time_drop()
        return elapsed_ns

    def time_churn(self) -> dict[str, int]:
        allocator = loaded(self.strategy.code["timed"], layout.NULL) if self.strategy.recycles else self.heap.driver
        return self._sample(partial(self.heap.churning, allocator))

    def check(self) -> Trace:
        """Raise CellError unless the strategy is right on this heap, and sound if it recycles."""
        if self.strategy.recycles:
            check_recycling(self.strategy.code["ledger"])
        return self.check_drop()

    def check_drop(self) -> Trace:
        """Raise CellError unless each of the strategy's builds does just what the oracle says."""
        heap, strategy = self.heap, self.strategy
        audited = "timed" if strategy.is_native else "counting"
        self._restore()
        trace = self._audit(audited)
        if isinstance(heap, FlatHeap):
            self._audit_free_lists(heap)
        elif not strategy.is_native:
            self._restore()
            self._audit("timed")
        if not strategy.is_bound and len(shared := watch.objects_to_watch(heap.image)):
            self._audit_races(audited, shared)
        return trace._replace(events={}) if strategy.is_native else trace

    def _sample(self, prepare: Callable[[], Callable[[], Result]], *, may_repeat: bool = True) -> Result:
        """No time is given unless the survivors are right, and the allocator has all other blocks back.

        A sample that leaves a few blocks in doubt is taken once more.
        """
        for is_last_try in (isinstance(self.heap, FlatHeap), True):
            self._restore()
            result, headers, excess = self.heap.sample(prepare())
            audit.check_survivors(self.heap, headers)
            if is_last_try or excess > DOUBTFUL_BLOCKS:
                audit.check_balance(excess, exact=isinstance(self.heap, FlatHeap))
            if not (excess and may_repeat):
                break
        return result

    def _audit(self, build: str, guard: AbstractContextManager[None] | None = None) -> Trace:
        """Drop the restored heap, with a stand-in for `free` that logs each block and destroys it."""
        blocks = self._auditor.enter(self.heap)
        with guard or nullcontext():
            log = self._record(build)
        trace = self._judge(log, log.addresses(layout.LOGGED_FREE) >> 3)
        self._auditor.check_poison(self.heap, blocks)
        return trace

    def _audit_free_lists(self, heap: FlatHeap) -> None:
        """The flat allocator is inlined into the timed code, so the free lists tell what that freed."""
        self._restore()
        with audit.recording(audit.log_room(heap)) as log:
            heap.drop()
            heap.driver.call("record_free_lists", heap.arena.start, heap.arena.end)
        self._judge(log, self._auditor.numbers(log.addresses(layout.LOGGED_FREE)))
        audit.check_balance(heap.excess_blocks())

    def _audit_races(self, build: str, shared: NDArray[np.intp]) -> None:
        """The loop has passed on one thread, so whatever goes wrong now is the work of the others."""
        self._restore()
        try:
            with watch.watching(self.heap, shared, self._auditor) as pages:
                self._audit(build, watch.guarded(self.heap.image, shared, pages, self._auditor))
        except CellError as error:
            if error.status == "not atomic":
                raise
            cause = "when another thread changes a shared count just before or after the loop does"
            raise CellError("not atomic", f"{cause}: {error.detail}; decide by the atomic's own result") from None

    def _record(self, build: str) -> Log:
        stand_in = self._auditor.address("destroy")
        with diverted(self.strategy, build, stand_in), audit.recording(audit.log_room(self.heap)) as log:
            self.heap.drop()
        return log

    def _judge(self, log: Log, freed: NDArray[np.intp]) -> Trace:
        heap = self.heap
        audit.check_freed(heap, freed, log)
        audit.check_survivors(heap, heap.headers(heap.survivors))
        finalized = self._auditor.numbers(log.addresses(layout.LOGGED_FINALIZER) - heap.prefix_bytes)
        return Trace(freed[freed < heap.image.objects], finalized, log.events)

    def _restore(self) -> None:
        script = self._script if self.strategy.is_bound else None
        self.heap.restore()
        install(self.strategy)
        if script is not None:
            self._replayed = np.where(script < 0, layout.NULL, self.heap.addresses[script])
            STATE[State.CURSOR] = self._replayed.ctypes.data

    @cached_property
    def _script(self) -> NDArray[np.intp]:
        """The objects that the guide decrements, with -1 after each call."""
        self.heap.restore()
        self._auditor.enter(self.heap)
        entries = self._record("guide").entries
        entries = entries[np.isin(entries & LOGGED_MASK, (layout.LOGGED_DECREMENT, layout.LOGGED_CALL))]
        self._auditor.enter(self.heap, by_header=True)
        script = np.where(
            entries & LOGGED_MASK == layout.LOGGED_CALL, -1, self._auditor.numbers(entries & ~LOGGED_MASK)
        )
        return np.append(script[1:], np.full(layout.LOOKAHEAD + 1, -1))
