"""A graph in a worker."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dropbench.harness.benches.base import Bench
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import Loop
from dropbench.kernels.heap.heaps import FlatHeap, Heap, RealHeap
from dropbench.kernels.heap.image import Image
from dropbench.kernels.heap.trial import Code, Trial
from dropbench.kernels.toolchain.load import Library


class GraphBench(Bench):
    def __init__(
        self,
        image: Path,
        driver: Path,
        loops: Sequence[tuple[Loop, Code]],
        *,
        allocator: str,
        copies: int = 1,
        churn: bool = False,
        cold: bool = False,
        huge_pages: bool = False,
    ) -> None:
        self._loops, self._copies, self._churn = loops, copies, churn
        self._trials: dict[int, Trial] = {}
        self.heap: Heap
        if allocator_of(allocator).real:
            self.heap = RealHeap(Image.load(image), Library(driver), cold=cold)
        else:
            self.heap = FlatHeap(Image.load(image), Library(driver), cold=cold, huge_pages=huge_pages)

    def trial(self, cell: int) -> Trial:
        """Loaded on first use, so that a library that crashes in loading costs only its own cell."""
        if cell not in self._trials:
            self._trials[cell] = Trial(*self._loops[cell], self.heap)
        return self._trials[cell]

    def check(self, cell: int) -> Mapping[str, float]:
        image = self.heap.image
        totals = {"objects": int(image.freed[: image.objects].sum()), **self.trial(cell).check().events}
        return {name: total if name == "peak_ring" else total / self._copies for name, total in totals.items()}

    def inspect(self, cell: int) -> Mapping[str, Any]:
        trace = self.trial(cell).check()
        return {**trace.events, "order": trace.freed, "finalizer_order": trace.finalized}

    def sample(self, cell: int) -> Mapping[str, float]:
        trial = self.trial(cell)
        phases = trial.time_churn() if self._churn and trial.loop.frees else {}
        times = {"elapsed_ns": sum(phases.values()) if phases else trial.time_drop(), **phases}
        return {name: max(time_ns, 1) / self._copies for name, time_ns in times.items()}

    def run_under_callgrind(self, cell: int) -> None:
        self.trial(cell).time_drop(by="drop_roots_counted")

    def close(self) -> None:
        self.heap.close()
