"""A worker: a fresh process that checks, times or counts cells, and reports to its coordinator.

It is given a Job and a folder. There it appends pickled Reports to a file, and notes its whereabouts.
"""

import ctypes
import errno
import os
import pickle
import random
import resource
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

from dropbench.errors import CellError, InputError
from dropbench.harness.benches.base import Bench, Prepared
from dropbench.harness.run.workers.turns import Sample, Turns
from dropbench.harness.run.workers.whereabouts import Whereabouts
from dropbench.kernels.catalog.allocators import Allocator
from dropbench.kernels.layout import EXIT_HEAP_EXHAUSTED
from dropbench.kernels.toolchain.load import next_placement, vary_placement

JOB_FILE, REPORTS_FILE = "job", "reports"
EXIT_UNFIT = 78  # The surroundings are not what the job asks for.
CALLGRIND_SLOWDOWN = 50
_PR_SET_THP_DISABLE, _PR_GET_THP_DISABLE = 41, 42

Mode = Literal["check", "time", "count", "inspect"]


class Task(NamedTuple):
    case: int
    prepared: Prepared
    cells: tuple[int, ...]
    rounds: int = 1
    warm_up: bool = False
    takes_turns: bool = False


class Surroundings(NamedTuple):
    """What a worker's rows say of its process. It proves all of this before it reports anything."""

    allocator: Allocator | None = None
    core: int | None = None
    huge_pages: bool | None = None  # Allowed or forbidden to the whole process, and so to its allocator.
    variables: Mapping[str, str] = {}

    def enter(self) -> None:
        if self.core is not None:
            os.sched_setaffinity(0, {self.core})
        if self.huge_pages is not None:
            ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, not self.huge_pages, 0, 0, 0)

    def prove(self) -> None:
        if self.allocator:
            self.allocator.prove()
        if self.core is not None and os.sched_getaffinity(0) != {self.core}:
            raise InputError(f"something moved it off core {self.core}")
        if self.huge_pages and ctypes.CDLL(None).prctl(_PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1:
            raise InputError("it is denied huge pages; leave out --huge-pages")
        for name, value in self.variables.items():
            if os.environ.get(name) != value:
                raise InputError(f"something changed its {name} from {value} to {os.environ.get(name)}")


class Job(NamedTuple):
    mode: Mode
    tasks: Sequence[Task]
    surroundings: Surroundings
    worker: int = 0  # Its place among the run's workers.
    seed: int = 0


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
        self.job, self._whereabouts, self._dumps = job, Whereabouts(folder), 0
        self._reports = (folder / REPORTS_FILE).open("ab")

    def report(self, *reports: Report) -> None:
        """The coordinator gets all of these or none, so that paired samples stay together."""
        self._reports.write(pickle.dumps(reports))
        self._reports.flush()

    @contextmanager
    def at(self, task: Task, cell: int, samples: int = 1) -> Iterator[None]:
        """Work on a cell. The coordinator ends the process if this takes too long."""
        self._whereabouts.note(task.case, cell, task.prepared.timeout_s * samples)
        try:
            yield
        except CellError as error:
            self.report(Report(task.case, cell, failure=(error.status, error.detail)))
            os._exit(0)  # A wrong loop may have damaged anything. A new worker takes the other cells.
        self._whereabouts.note(task.case)

    def run(self) -> None:
        for task in self.job.tasks:
            self._whereabouts.note(task.case)
            bench = task.prepared.open()
            work = self.time_together if task.prepared.together else getattr(self, self.job.mode)
            work(task, bench)
            bench.close()
            del bench

    def check(self, task: Task, bench: Bench) -> None:
        for cell in task.cells:
            with self.at(task, cell):
                counts = bench.check(cell)
            started = time.perf_counter()
            timed_s = self._sample(task, bench, cell)["elapsed_ns"] * task.prepared.copies / 1e9
            self.report(Report(task.case, cell, Checked(counts, time.perf_counter() - started, timed_s)))

    def time(self, task: Task, bench: Bench) -> None:
        samples: dict[int, dict[str, list[float]]] = {cell: defaultdict(list) for cell in task.cells}
        started, idle_before, first = time.perf_counter(), _idle_s(), self.job.worker * task.rounds
        with self._rounds(task, bench) as time_round:
            if task.warm_up:
                time_round(order_of(task.cells, first - 1, self.job.seed))
            for number in range(first, first + task.rounds):
                next_placement()
                for cell, sample in time_round(order_of(task.cells, number, self.job.seed)).items():
                    for name, value in sample.items():
                        samples[cell][name].append(value)
        waiting_share = max(0.0, (_idle_s() - idle_before) / (time.perf_counter() - started))
        self.job.surroundings.prove()
        self.report(*(Report(task.case, cell, Timed(samples[cell], waiting_share)) for cell in task.cells))

    def time_together(self, task: Task, bench: Bench) -> None:
        """One round, which the bench runs and times out itself."""
        reports = []
        for cell, sample in bench.round(order_of(task.cells, self.job.worker, self.job.seed)).items():
            if isinstance(sample, CellError):
                reports.append(Report(task.case, cell, failure=(sample.status, sample.detail)))
            else:
                reports.append(Report(task.case, cell, Timed({name: [value] for name, value in sample.items()}, 0)))
        self.report(*reports)

    def inspect(self, task: Task, bench: Bench) -> None:
        for cell in task.cells:
            with self.at(task, cell):
                self.report(Report(task.case, cell, bench.inspect(cell)))

    def count(self, task: Task, bench: Bench) -> None:
        for cell in task.cells:
            with self.at(task, cell, samples=CALLGRIND_SLOWDOWN):
                bench.run_under_callgrind(cell)
                self._dumps += 1
                self.report(Report(task.case, cell, f"{os.getpid()}.{self._dumps}"))  # Callgrind's name for it.

    @contextmanager
    def _rounds(self, task: Task, bench: Bench) -> Iterator[Callable[[Sequence[int]], dict[int, Sample]]]:
        """Gives a function that times one round of cells, in the order given."""
        if task.takes_turns:
            with closing(Turns(bench, task.cells, partial(self.at, task, samples=len(task.cells)))) as turns:
                yield turns.round
        else:
            yield lambda cells: {cell: self._sample(task, bench, cell) for cell in cells}

    def _sample(self, task: Task, bench: Bench, cell: int) -> Sample:
        with self.at(task, cell):
            return bench.sample(cell)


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
    if job.mode == "time":
        vary_placement(f"{job.seed} {job.worker}")
    threading.stack_size(job.tasks[0].prepared.stack_bytes)
    try:
        job.surroundings.enter()
        job.surroundings.prove()
    except (InputError, CellError, OSError) as error:
        _give_up(error)


def _give_up(error: Exception) -> NoReturn:
    print(error, file=sys.stderr, flush=True)
    os._exit(EXIT_UNFIT)


def work(job: Job, folder: Path) -> None:
    die_with_coordinator()
    settle_in(job)
    try:
        _Worker(job, folder).run()
    except InputError as error:
        _give_up(error)
    except OSError as error:
        if error.errno == errno.ENOMEM:
            os._exit(EXIT_HEAP_EXHAUSTED)
        if error.errno is None:  # A library that cannot be loaded, which is its cell's fault.
            raise
        _give_up(error)
