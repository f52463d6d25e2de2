"""A measurement from end to end, for the command line and the API alike."""

import shutil
from collections.abc import Callable
from pathlib import Path

from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.harness.run import coordinator
from dropbench.harness.run.progress import Progress
from dropbench.harness.run.station import Station
from dropbench.results.folder import PLAN, SAMPLES, Run
from dropbench.results.records import Plan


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
            run = coordinator.open_run(plan, out or coordinator.new_folder(plan))
            on_start(run.folder)
            return measure_on(client, run, progress)
    station = Station(plan, range(len(plan.cases)))
    with coordinator.exclusive_timing():
        with progress.phase("Compiling"):
            station.compile()
        folder = out or coordinator.new_folder(plan)
        is_ours = out is None or not out.exists()
        run = coordinator.open_run(plan, folder)
        on_start(folder)
        try:
            with coordinator.scratch_in(folder) as scratch:
                return coordinator.measure_here(run, station, scratch, progress)
        except InputError:
            if not (folder / SAMPLES).exists():  # A file turned out bad. Leave nothing in the way of the next try.
                shutil.rmtree(folder) if is_ours else (folder / PLAN).unlink()
            raise


def write_outputs(run: Run) -> Path:
    """Derive summary.csv, suite.json and the report from the samples. Gives the report's path."""
    from dropbench.reports.pages import write_report
    from dropbench.results.pyperf_suite import suite_json
    from dropbench.results.summary import summarize, to_csv

    write_atomically(run.folder / "summary.csv", to_csv(summarize(run)))
    if suite := suite_json(run):
        write_atomically(run.folder / "suite.json", suite)
    return write_report(run)
