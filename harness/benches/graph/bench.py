"""A graph in a worker."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from dropbench.harness.benches.base import Bench
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.heap.heaps import FlatHeap, Heap, RealHeap
from dropbench.kernels.heap.image import Image
from dropbench.kernels.heap.trial import Trial
from dropbench.kernels.toolchain.load import Library


class GraphBench(Bench):
    def __init__(
        self,
        image: Path,
        driver: Path,
        audit_code: Path,
        strategies: Sequence[Strategy],
        *,
        allocator: str,
        copies: int = 1,
        churn: bool = False,
        cold: bool = False,
        huge_pages: bool = False,
    ) -> None:
        self._copies, self._churn = copies, churn
        self.heap: Heap
        if allocator_of(allocator).real:
            self.heap = RealHeap(Image.load(image), Library(driver), allocator_of(allocator).prefix_bytes, cold=cold)
        else:
            self.heap = FlatHeap(Image.load(image), Library(driver), cold=cold, huge_pages=huge_pages)
        self._trials = [Trial(strategy, self.heap, audit_code) for strategy in strategies]

    def check(self, cell: int) -> Mapping[str, float]:
        image = self.heap.image
        totals = {"objects": int(image.freed[: image.objects].sum()), **self._trials[cell].check().events}
        return {name: total if name == "peak_ring" else total / self._copies for name, total in totals.items()}

    def inspect(self, cell: int) -> Mapping[str, Any]:
        trace = self._trials[cell].check()
        return {**trace.events, "order": trace.freed, "finalizer_order": trace.finalized}

    def sample(self, cell: int) -> Mapping[str, float]:
        trial = self._trials[cell]
        phases = trial.time_churn() if self._churn else {}
        times = {"elapsed_ns": sum(phases.values()) if phases else trial.time_drop(), **phases}
        return {name: max(time_ns, 1) / self._copies for name, time_ns in times.items()}

    def sample_within(self, cell: int, turn: AbstractContextManager[None]) -> Mapping[str, float]:
        return {"elapsed_ns": max(self._trials[cell].time_drop_within(turn), 1) / self._copies}

    def run_under_callgrind(self, cell: int) -> None:
        self._trials[cell].count_drop()

    def close(self) -> None:
        self.heap.close()
