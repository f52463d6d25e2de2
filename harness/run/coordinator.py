"""Carrying out a plan, from the start or from wherever an earlier attempt stopped."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from dropbench.errors import InputError
from dropbench.harness.run.progress import Progress
from dropbench.harness.run.station import Station
from dropbench.results.difference import check_difference
from dropbench.results.evidence import CONFIRM_SHARE, FIRST_WORKERS, Cells, Evidence
from dropbench.results.folder import Run
from dropbench.results.records import Batch, Stage

MOST_CONFIRMING_WORKERS = 30


def require_same(folder: Path, difference: str | None) -> None:
    if difference:
        raise InputError(
            f"{folder} holds a run that is not comparable with this one: {difference}; choose another --out"
        )


def stages(run: Run) -> list[Stage]:
    return ["main", "confirm"] if run.plan.kind == "sweep" and run.plan.settings.runner == "paired" else ["main"]


def cells_to_confirm(run: Run) -> Cells:
    from dropbench.results.sweep import capacity  # It brings in pandas.

    return _sound(run, capacity.cells_to_confirm(run))


def _sound(run: Run, cells: Cells) -> Cells:
    failures = run.failures
    sound = {case: [cell for cell in own if (case, cell) not in failures] for case, own in cells.items()}
    return {case: own for case, own in sound.items() if own}


class Coordinator:
    """Does what a run still lacks of a station's cases. Each finished piece goes to `store` before the next begins."""

    def __init__(self, run: Run, station: Station, progress: Progress, store: Callable[[str, Batch], None]) -> None:
        self.run, self._station, self._progress, self._store = run, station, progress, store

    def measure(self, scratch: Path) -> Run:
        self.check(scratch)
        if self.run.plan.settings.runner == "pyperf":
            self._time_by_pyperf()
        else:
            self.time()
        if "confirm" in stages(self.run):
            self.confirm(cells_to_confirm(self.run))
        return self.run

    def check(self, scratch: Path) -> None:
        station, progress = self._station, self._progress
        for case in progress.each("Preparing workloads", list(station.subjects)):
            if earlier := self.run.checks.get(case):
                station.subjects[case].resume(earlier)
            check = station.prepare(case, scratch)
            if earlier and (difference := check_difference(earlier, check, same_host=not self.run.plan.distributed)):
                require_same(self.run.folder, f"{self.run.plan.cases[case].workload}: {difference}")
            if check.command and not earlier:
                self._keep(f"checks-{case:04}", Batch(checks=[check]))
        unchecked = [case for case in station.subjects if case not in self.run.checks]
        for _, check in zip(
            progress.each("Checking against the oracle", unchecked), station.check(unchecked), strict=True
        ):
            self._keep(f"checks-{check.case:04}", Batch(checks=[check]))
        if uncounted := station.uncounted(self.run.checks):
            with progress.phase("Counting instructions"):
                for case, counts in station.count(uncounted):
                    self._keep(f"counts-{case:04}", Batch(instructions={case: counts}))

    def time(self, share: float = 1) -> None:
        """Start workers until the evidence asks for none. `share` is these cases' part of the run's time."""
        evidence, indices = Evidence(self.run, share), self._free_indices("main")
        with self._progress.bar("Timing") as show:
            while cells := evidence.next_cells():
                self._time_once(cells, next(indices), "main")
                evidence.add(self.run.workers[-1])
                show(evidence.share_done)

    def confirm(self, cells: Cells, share: float = 1) -> None:
        """How many workers confirm depends on the clock alone, so one look at their samples is valid."""
        plan, indices = self.run.plan, self._free_indices("confirm")
        least, most = plan.settings.workers or FIRST_WORKERS, plan.settings.workers or MOST_CONFIRMING_WORKERS
        for _ in self._progress.each("Confirming", range(len(self.run.stage("confirm")), most if cells else 0)):
            done, cells = self.run.stage("confirm"), _sound(self.run, cells)
            is_late = sum(worker.spent_s for worker in done) > plan.max_time_s * CONFIRM_SHARE * share
            if not cells or (is_late and len(done) >= least):
                return
            self._time_once(cells, next(indices), "confirm")

    def _free_indices(self, stage: Stage) -> Iterator[int]:
        taken = {worker.index for worker in self.run.stage(stage)}
        return (index for index in itertools.count() if index not in taken)

    def _time_once(self, cells: Cells, index: int, stage: Stage) -> None:
        worker = self._station.time(cells, self.run.checks, index, stage)
        self._keep(f"{stage}-{index:04}", Batch(workers=[worker]))

    def _time_by_pyperf(self) -> None:
        from dropbench.harness.run.workers.pyperf_runner import time_cell

        lacking = [(case, cell) for case, check in self.run.checks.items() for cell in check.counts]
        done = {(timing.case, timing.cell) for worker in self.run.workers for timing in worker.timings}
        done |= self.run.failures.keys()
        for case, cell in self._progress.each("Timing with pyperf", [each for each in lacking if each not in done]):
            workers = time_cell(self._station, self.run.checks[case], cell)
            self._keep(f"pyperf-{case:04}-{cell:04}", Batch(workers=workers))

    def _keep(self, name: str, batch: Batch) -> None:
        self._store(name, batch)
        self.run = self.run.with_batch(batch)
