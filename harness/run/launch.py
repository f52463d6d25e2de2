"""A measurement from end to end, for the command line and the API alike."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from dropbench import locks
from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.harness.run.coordinator import Coordinator, require_same
from dropbench.harness.run.progress import Progress
from dropbench.harness.run.station import Station
from dropbench.kernels.catalog.strategies import taken_once
from dropbench.results.difference import plan_difference
from dropbench.results.folder import PLAN, SAMPLES, Run, read_run, write_batch, write_plan
from dropbench.results.records import Plan

RUNS = Path("dropbench-runs")
SCRATCH = ".heaps"


@taken_once()
def execute(
    plan: Plan,
    out: Path | None,
    progress: Progress,
    *,
    scheduler: str | None = None,
    on_start: Callable[[Path], None] = lambda _: None,
) -> Run:
    """Measure, in `out` or else a new folder. `on_start` is told the folder once there is one to resume."""
    if scheduler:
        from dropbench.harness.run.cluster import connected, measure_on

        with connected(scheduler) as client:
            run = _open_run(plan, out or new_folder(plan.created), progress)
            on_start(run.folder)
            return measure_on(client, run, progress)
    station = Station(plan, range(len(plan.cases)))
    with locks.exclusive_timing():
        with progress.phase("Compiling"):
            station.compile()
        is_ours = out is None or not out.exists()
        folder = out or new_folder(plan.created)
        run = _open_run(plan, folder, progress)
        on_start(folder)
        try:
            with _scratch_in(folder) as scratch, closing(station):
                return Coordinator(run, station, progress, partial(write_batch, folder)).measure(scratch)
        except InputError:
            if not (folder / SAMPLES).exists():  # A file turned out bad. Leave nothing in the way of the next try.
                shutil.rmtree(folder) if is_ours else (folder / PLAN).unlink()
            raise


def new_folder(created: datetime) -> Path:
    """A folder named by the time, which no other run has."""
    stamp = created.astimezone().strftime("%Y-%m-%d-%H%M%S")
    RUNS.mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count(1):
        folder = RUNS / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError


def _open_run(plan: Plan, folder: Path, progress: Progress) -> Run:
    """Start a run in an empty folder, or take up the same run where it stopped. Nothing else is ever replaced."""
    if (folder / PLAN).exists():
        run = read_run(folder)
        require_same(folder, plan_difference(run.plan, plan))
        for path, cause in run.damage.items():
            progress.say(f"{cause}. Its work is done again.")
            path.rename(path.with_suffix(".damaged"))
        return read_run(folder) if run.damage else run
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} exists, and is neither empty nor a run; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    write_plan(folder, plan)
    return Run(folder, plan, {}, [])


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """Heaps lie in the run's folder, so that resuming a killed run clears its old ones away."""
    scratch = folder.absolute() / SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_outputs(run: Run) -> Path:
    """Derive summary.csv, suite.json and the report from the samples. Gives the report's path."""
    from dropbench.reports.pages import write_report

    write_tables(run)
    return write_report(run)


def write_tables(run: Run) -> None:
    from dropbench.results.pyperf_suite import suite_json
    from dropbench.results.summary import summarize, to_csv

    write_atomically(run.folder / "summary.csv", to_csv(summarize(run)))
    if suite := suite_json(run):
        write_atomically(run.folder / "suite.json", suite)
