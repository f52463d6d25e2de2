"""`--runner pyperf`: the same samples, scheduled by pyperf's stock Runner, one cell after another."""

import os
import pickle
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from subprocess import PIPE, Popen
from typing import TYPE_CHECKING

import pyperf

from dropbench.harness.run.workers import supervisor, worker
from dropbench.harness.run.workers.nursery import LOG_FILE, Child, python_command
from dropbench.harness.run.workers.whereabouts import Whereabouts

if TYPE_CHECKING:
    from dropbench.harness.run.station import Station
    from dropbench.results.records import Check, Worker

STOCK_VALUE_S = 0.1  # pyperf's --min-time.
MAX_RESTORE_FACTOR = 4


def time_cell(station: "Station", check: "Check", cell: int) -> "list[Worker]":
    """A worker record for each of pyperf's processes."""
    from dropbench.results.records import Failure, Timing, Worker  # pyperf's workers need no pydantic.

    task = worker.Task(check.case, station.prepared[check.case], (cell,))
    job, environment = station.job("time", station.process_of(check.case), [task])
    # pyperf calibrates on the timed part alone, so a slow restore could stretch a value without bound.
    value_s = STOCK_VALUE_S * min(1, MAX_RESTORE_FACTOR * check.timed_s[cell] / check.sample_s[cell])
    with tempfile.TemporaryDirectory(prefix="dropbench-pyperf-") as name:
        folder = Path(name)
        options = [f"--processes={station.settings.workers}", f"--min-time={value_s}", "--copy-env", "--quiet"]
        command = [*python_command(__name__), *options, f"--output={folder / 'out.json'}"]
        with ExitStack() as stack:

            def start(_: Path) -> Child:
                log = stack.enter_context((folder / LOG_FILE).open("ab"))
                variables = {**environment, "DROPBENCH_JOB": name}
                manager = Popen(command, stdin=PIPE, stdout=log, stderr=log, env=variables, start_new_session=True)
                return Child(manager.pid, stack.enter_context(manager).wait)

            with supervisor.started(job, folder, start) as watch:
                for _ in watch.ticks():
                    pass
        if watch.status:
            if cause := watch.outside_cause():
                raise supervisor.SurroundingsError(f"pyperf could not do its work: {cause}")
            status, detail = watch.failure(task)
            failure = Failure(case=check.case, cell=cell, status=status, detail=detail)
            return [Worker(index=0, host=station.host, timings=[], failures=[failure])]
        runs = [run for run in pyperf.Benchmark.load(str(folder / "out.json")).get_runs() if run.values]
    timings = [
        Timing(case=check.case, cell=cell, samples={"elapsed_ns": [v * 1e9 for v in run.values]}) for run in runs
    ]
    return [Worker(index=index, host=station.host, timings=[timing]) for index, timing in enumerate(timings)]


def main() -> None:
    """Both pyperf's manager and each of its workers start here."""
    folder = Path(os.environ["DROPBENCH_JOB"])
    job: worker.Job = pickle.loads((folder / worker.JOB_FILE).read_bytes())
    (task,), whereabouts = job.tasks, Whereabouts(folder)
    (cell,) = task.cells
    runner = pyperf.Runner(program_args=python_command(__name__)[1:])
    if runner.parse_args().worker:
        worker.settle_in(job._replace(worker=os.getpid()))  # Each process draws its own placement.
    else:
        worker.die_with_coordinator()
    bench = cache(task.prepared.open)

    def seconds(loops: int) -> float:
        """pyperf's loop is one timed call, so that a batch of small heaps is not batched again."""
        whereabouts.note(task.case, cell, task.prepared.timeout_s * loops)
        elapsed_ns = sum(bench().sample(cell)["elapsed_ns"] for _ in range(loops))
        whereabouts.note(task.case)
        return elapsed_ns * task.prepared.copies / 1e9

    runner.bench_time_func("cell", seconds, inner_loops=task.prepared.copies)
