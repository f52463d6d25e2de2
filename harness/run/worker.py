"""A worker: a fresh process that checks, times or counts cells, and reports to its coordinator.

It reads a pickled Job from standard input, and appends pickled Reports to a file. Before each
piece of work it notes the cell in another file, so that a crash can be laid at the right door.
"""

import ctypes
import mmap
import os
import pickle
import random
import resource
import signal
import struct
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dropbench.errors import CellError
from dropbench.harness.benches.base import Bench, Prepared

PLACE = struct.Struct("qq")  # The case and the cell at work.
NO_CELL = -1
PLACE_FILE, REPORTS_FILE = "place", "reports"
_PR_SET_THP_DISABLE = 41

Mode = Literal["check", "time", "count", "inspect"]


class Task(NamedTuple):
    case: int
    prepared: Prepared
    cells: tuple[int, ...]
    rounds: int = 1
    warm_up: bool = False


class Job(NamedTuple):
    mode: Mode
    tasks: Sequence[Task]
    worker: int = 0  # Its place among the run's workers.
    seed: int = 0
    core: int | None = None
    small_pages: bool = False  # Forbid huge pages to the whole process, and so to its allocator.


class Report(NamedTuple):
    case: int
    cell: int
    result: Any = None
    failure: tuple[str, str] | None = None  # A status, and its detail.


class Checked(NamedTuple):
    counts: Mapping[str, float]
    sample_s: float
    timed_s: float


class Timed(NamedTuple):
    samples: dict[str, list[float]]
    waiting_share: float


def order_of(cells: Sequence[int], round_number: int, seed: int) -> list[int]:
    """Rounds come in blocks, as many as there are cells, in which each cell takes each position once.

    Rounds are numbered across workers, so that the balance holds even with one round to a worker.
    """
    block, turn = divmod(round_number, len(cells))
    shuffled = random.Random(f"{seed} {block}").sample(cells, len(cells))
    return shuffled[turn:] + shuffled[:turn]


class _Worker:
    def __init__(self, job: Job, folder: Path) -> None:
        self.job, self._dumps = job, 0
        self._reports = (folder / REPORTS_FILE).open("ab", buffering=0)
        with (folder / PLACE_FILE).open("r+b") as file:
            self._place = mmap.mmap(file.fileno(), PLACE.size)

    def report(self, report: Report) -> None:
        self._reports.write(pickle.dumps(report))

    @contextmanager
    def at(self, task: Task, cell: int, samples: int = 1) -> Iterator[None]:
        """Work on a cell. Nothing handles the alarm, so it ends the process even inside native code."""
        self._place[:] = PLACE.pack(task.case, cell)
        signal.setitimer(signal.ITIMER_REAL, task.prepared.timeout_s * samples)
        try:
            yield
        except CellError as error:
            self.report(Report(task.case, cell, failure=(error.status, error.detail)))
            os._exit(0)  # A wrong loop may have damaged anything. A new worker takes the other cells.
        signal.setitimer(signal.ITIMER_REAL, 0)

    def run(self) -> None:
        work = getattr(self, self.job.mode)
        for task in self.job.tasks:
            self._place[:] = PLACE.pack(task.case, NO_CELL)
            bench = task.prepared.open()
            work(task, bench)
            self._place[:] = PLACE.pack(task.case, NO_CELL)
            bench.close()
            del bench

    def check(self, task: Task, bench: Bench) -> None:
        for cell in task.cells:
            with self.at(task, cell):
                counts = bench.check(cell)
            with self.at(task, cell):
                started = time.perf_counter()
                timed_s = bench.sample(cell)["elapsed_ns"] * task.prepared.copies / 1e9
                self.report(Report(task.case, cell, Checked(counts, time.perf_counter() - started, timed_s)))

    def time(self, task: Task, bench: Bench) -> None:
        samples: dict[int, dict[str, list[float]]] = {cell: {} for cell in task.cells}
        started, idle_before = time.perf_counter(), _idle_s()
        first = self.job.worker * task.rounds
        if task.warm_up:
            self._round(task, bench, first - 1)
        for number in range(first, first + task.rounds):
            for cell, sample in self._round(task, bench, number).items():
                for name, value in sample.items():
                    samples[cell].setdefault(name, []).append(value)
        waiting_share = max(0.0, (_idle_s() - idle_before) / (time.perf_counter() - started))
        for cell in task.cells:
            self.report(Report(task.case, cell, Timed(samples[cell], waiting_share)))

    def _round(self, task: Task, bench: Bench, number: int) -> dict[int, Mapping[str, float]]:
        samples = {}
        for cell in order_of(task.cells, number, self.job.seed):
            with self.at(task, cell):
                samples[cell] = bench.sample(cell)
        return samples

    def inspect(self, task: Task, bench: Bench) -> None:
        for cell in task.cells:
            with self.at(task, cell):
                self.report(Report(task.case, cell, bench.inspect(cell)))

    def count(self, task: Task, bench: Bench) -> None:
        for cell in task.cells:
            with self.at(task, cell, samples=50):  # About what valgrind costs.
                bench.run_under_callgrind(cell)
                self._dumps += 1
                self.report(Report(task.case, cell, f"{os.getpid()}.{self._dumps}"))  # Callgrind's name for it.


def _idle_s() -> float:
    """A clock that runs while neither this process nor a child that it waits for is on a core."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - time.process_time() - children.ru_utime - children.ru_stime


def die_with_coordinator() -> None:
    """End this process group when the coordinator's end of standard input closes, even by SIGKILL."""

    def watch() -> None:
        while os.read(0, 1):
            pass
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def settle_in(job: Job) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    threading.stack_size(job.tasks[0].prepared.stack_bytes)
    if job.core is not None:
        os.sched_setaffinity(0, {job.core})
    if job.small_pages:
        with suppress(AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, 1, 0, 0, 0)


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    die_with_coordinator()
    settle_in(job)
    _Worker(job, Path(sys.argv[1])).run()
    os._exit(0)  # Tidying up takes longer than many a sample.
