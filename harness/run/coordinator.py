"""Carrying out a plan in its folder, from the start or from wherever an earlier attempt stopped."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dropbench import locks
from dropbench.errors import InputError
from dropbench.harness.run.progress import Progress
from dropbench.harness.run.station import Cells, Station
from dropbench.kernels.toolchain import cache
from dropbench.results.difference import check_difference, plan_difference
from dropbench.results.folder import PLAN, Run, read_run, write_batch, write_plan
from dropbench.results.records import Batch, Plan, Stage

RUNS = Path("dropbench-runs")
SCRATCH = ".heaps"


def new_folder(plan: Plan, parent: Path = RUNS) -> Path:
    """A folder named by the time, which no other run has."""
    stamp = plan.created.astimezone().strftime("%Y-%m-%d-%H%M%S")
    parent.mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count(1):
        folder = parent / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError


def open_run(plan: Plan, folder: Path) -> Run:
    """Start a run in an empty folder, or take up the same run where it stopped. Nothing else is ever replaced."""
    if (folder / PLAN).exists():
        run = read_run(folder)
        _require_same(folder, plan_difference(run.plan, plan))
        return run
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} exists, and is neither empty nor a run; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    write_plan(folder, plan)
    return Run(folder, plan, {}, [])


def require_unchanged(run: Run, case: int, fingerprint: str, code_hash: str) -> None:
    """A file may have changed under the same name since its case was checked."""
    if difference := check_difference(run.checks[case], fingerprint, code_hash):
        _require_same(run.folder, f"{run.plan.cases[case].workload}: {difference}")


def _require_same(folder: Path, difference: str | None) -> None:
    if difference:
        raise InputError(
            f"{folder} holds a run that is not comparable with this one: {difference}; choose another --out"
        )


@contextmanager
def exclusive_timing() -> Iterator[None]:
    """One run at a time on a host: even preparing a heap disturbs another run's clock."""
    with locks.held(cache.private_folder() / "timing.lock", "a run"):
        yield


def stages(run: Run) -> list[Stage]:
    return ["main", "confirm"] if run.plan.kind == "sweep" and run.plan.settings.runner == "paired" else ["main"]


def cells_to_time(run: Run, stage: Stage) -> Cells:
    """By case, the cells of this stage that have not failed."""
    if stage == "confirm":
        from dropbench.results.sweep.capacity import cells_to_confirm  # It brings in pandas.

        wanted = cells_to_confirm(run)
    else:
        wanted = {number: list(range(len(case.cells))) for number, case in enumerate(run.plan.cases)}
    failures = run.failures
    sound = {case: [cell for cell in cells if (case, cell) not in failures] for case, cells in wanted.items()}
    return {case: cells for case, cells in sound.items() if cells}


def measure_here(run: Run, station: Station, scratch: Path, progress: Progress) -> Run:
    """Do what the run still lacks. Each worker's samples are on disk before the next worker starts."""
    for case in progress.each("Preparing workloads", list(station.subjects)):
        station.prepare(case, scratch)
        if case in run.checks:
            require_unchanged(run, case, station.prepared[case].fingerprint, station.code_hash(case))
    if unchecked := [case for case in station.subjects if case not in run.checks]:
        with progress.phase("Checking against the oracle"):
            run = keep(run, f"checks-{unchecked[0]:04}", Batch(checks=station.check(unchecked)))
    if run.plan.settings.runner == "pyperf":
        return _time_by_pyperf(run, station, progress)
    for stage in stages(run):
        run = _time_paired(run, station, stage, progress)
    return run


def _time_paired(run: Run, station: Station, stage: Stage, progress: Progress) -> Run:
    done = {worker.index for worker in run.stage(stage)}
    tasks = station.tasks(cells_to_time(run, stage), run.checks)
    indices = [index for index in range(run.plan.settings.workers or 10) if index not in done and tasks]
    for worker in station.time(tasks, progress.each("Timing" if stage == "main" else "Confirming", indices), stage):
        run = keep(run, f"{stage}-{worker.index:04}", Batch(workers=[worker]))
    return run


def _time_by_pyperf(run: Run, station: Station, progress: Progress) -> Run:
    from dropbench.harness.run.pyperf_runner import time_cell

    done = {(timing.case, timing.cell) for worker in run.workers for timing in worker.timings}
    cells = [(case, cell) for case, own in cells_to_time(run, "main").items() for cell in own]
    for case, cell in progress.each("Timing with pyperf", [each for each in cells if each not in done]):
        run = keep(run, f"pyperf-{case:04}-{cell:04}", Batch(workers=time_cell(station, run.checks[case], cell)))
    return run


def keep(run: Run, name: str, batch: Batch) -> Run:
    write_batch(run.folder, name, batch)
    return run.with_batch(batch)


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """Heaps lie in the run's folder, so that resuming a killed run clears its old ones away."""
    scratch = folder.absolute() / SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
