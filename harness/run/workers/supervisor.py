"""Watching workers, and telling what a cell did to its worker from what the surroundings did."""

import pickle
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from dropbench.harness.run.workers.nursery import LOG_FILE, Child, Nursery
from dropbench.harness.run.workers.whereabouts import NOWHERE, Step, Whereabouts
from dropbench.harness.run.workers.worker import EXIT_UNFIT, JOB_FILE, REPORTS_FILE, Job, Report, Task
from dropbench.kernels.layout import EXIT_HEAP_EXHAUSTED

ROOMY_STACK_BYTES = 2 << 30
TICK_S = 0.1
PAUSE_S = 1.0  # A tick that comes this late means that the run was frozen.
TRIES = 3
# The signals that a program brings on itself. Any other was sent to it.
FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP, signal.SIGSYS)


class SurroundingsError(OSError):
    """Workers cannot do their work here, through no fault of any cell. The run stops, and can be resumed."""


class Watch:
    """A worker under way. Time passes for it only while it is free to run, so a pause is never a timeout."""

    def __init__(self, child: Child, folder: Path, whereabouts: Whereabouts) -> None:
        self._child, self._folder, self.whereabouts = child, folder, whereabouts
        self.elapsed_s, self.was_paused, self.timed_out = 0.0, False, False
        self.status = 0
        self._ended = threading.Thread(target=self._wait, daemon=True)
        self._ended.start()

    def _wait(self) -> None:
        self.status = self._child.wait()

    def end(self) -> None:
        """End the worker, and all that it started."""
        self._child.kill()
        self._ended.join()

    def ticks(self) -> Iterator[None]:
        """Yields now and then while the worker runs, and once more when it has ended."""
        step, step_started_s, last_tick, is_running = Step(), 0.0, time.monotonic(), True
        while is_running:
            self._ended.join(TICK_S)
            is_running, now = self._ended.is_alive(), time.monotonic()
            tick_s, last_tick = now - last_tick, now
            if self._is_stopped():
                self.was_paused = True
                continue
            if tick_s > PAUSE_S:
                self.was_paused = True
            else:
                self.elapsed_s += tick_s
            if (latest := self.whereabouts.read()) != step:
                step, step_started_s = latest, self.elapsed_s
            if is_running and self.elapsed_s - step_started_s > step.limit_s:
                self.timed_out = True
                self._child.kill()
            yield

    def _is_stopped(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self._child.pid).status() == psutil.STATUS_STOPPED
        return False

    def last_words(self) -> str:
        lines = (self._folder / LOG_FILE).read_bytes()[-2000:].decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else ""

    def failure(self, task: Task) -> tuple[str, str]:
        """What the worker's end says of the cell that it was at."""
        status, words = self.status, self.last_words()
        if self.timed_out:
            return (
                "timeout",
                f"one sample took over {task.prepared.timeout_s:.3g} s; if it is only slow, raise --timeout",
            )
        if status in task.prepared.exits:
            return task.prepared.exits[status]
        if status == EXIT_HEAP_EXHAUSTED or words.startswith("MemoryError"):
            return "out of memory", "the allocator had no more room"
        if status < 0:
            return "crash", ": ".join(filter(None, [signal.strsignal(-status), words]))
        return "error", words or f"the worker exited with status {status}"

    def outside_cause(self) -> str | None:
        """Why the worker ended, if that says nothing of any cell."""
        status = self.status
        if status < 0 and -status not in FAULTS and not self.timed_out:
            hint = ", as happens when memory runs out" if -status == signal.SIGKILL else ""
            return f"it was ended from outside ({signal.strsignal(-status)}){hint}"
        if status == EXIT_UNFIT or self.whereabouts.read().case == NOWHERE:
            return self.last_words() or f"it ended with status {status}"
        return None


@contextmanager
def started(job: Job, folder: Path, start: Callable[[Path], Child]) -> Iterator[Watch]:
    """A worker that is gone, children and all, when the block ends."""
    (folder / JOB_FILE).write_bytes(pickle.dumps(job))
    (folder / LOG_FILE).touch()
    whereabouts = Whereabouts(folder)
    watch = Watch(start(folder), folder, whereabouts)
    try:
        yield watch
    finally:
        watch.end()


class Supervisor:
    """Sees one job through, with as many workers as that takes."""

    def __init__(self, job: Job, nursery: Nursery) -> None:
        self._job, self._nursery = job, nursery
        self._pauses = 0
        self._setbacks: list[tuple[int, int, int]] = []  # The case, the cell and the exit status of each.
        self.spent_s = 0.0

    def reports(self) -> Iterator[Report]:
        """One for each cell of the job, as soon as it is made."""
        while self._job.tasks:
            done = set()
            for report in self._attempt():
                done.add((report.case, report.cell))
                yield report
            self._job = self._job._replace(tasks=without(self._job.tasks, done))

    def _attempt(self) -> Iterator[Report]:
        with tempfile.TemporaryDirectory(prefix="dropbench-worker-") as name:
            folder, done = Path(name), set()
            with (folder / REPORTS_FILE).open("x+b") as file, started(self._job, folder, self._nursery.fork) as watch:
                for _ in watch.ticks():
                    if watch.was_paused and self._job.mode == "time" and self._pauses < TRIES:
                        self._pauses += 1  # A sample may hold the pause. Under endless pauses, go on regardless.
                        return
                    for report in _new_reports(file):
                        done.add((report.case, report.cell))
                        yield report
            self.spent_s += watch.elapsed_s
            if watch.status or not done:
                yield from (report for report in self._blame(watch) if (report.case, report.cell) not in done)

    def _blame(self, watch: Watch) -> list[Report]:
        step = watch.whereabouts.read()
        if cause := watch.outside_cause():
            self._setbacks.append((step.case, step.cell, watch.status))
            if len(self._setbacks) < TRIES:
                return []
            if step.cell == NOWHERE or set(self._setbacks) != {(step.case, step.cell, -signal.SIGKILL)}:
                raise SurroundingsError(f"a worker could not do its work in {TRIES} tries: {cause}")
            self._setbacks.clear()
            return [Report(step.case, step.cell, failure=("out of memory", "the system killed it each time it ran"))]
        task = next(task for task in self._job.tasks if task.case == step.case)
        failure = watch.failure(task)
        if step.cell == NOWHERE:
            return [Report(step.case, cell, failure=failure) for cell in task.cells]
        if -watch.status in (signal.SIGSEGV, signal.SIGBUS) and self._needs_stack(task, step.cell):
            failure = (
                "stack overflow",
                f"it needs more than the {task.prepared.stack_bytes >> 20} MiB of stack that it has",
            )
        return [Report(step.case, step.cell, failure=failure)]

    def _needs_stack(self, task: Task, cell: int) -> bool:
        """A crash that goes away with a far larger stack was an overflow."""
        if self._job.mode not in ("check", "inspect") or task.prepared.stack_bytes >= ROOMY_STACK_BYTES:
            return False
        roomy = task._replace(cells=(cell,), prepared=task.prepared._replace(stack_bytes=ROOMY_STACK_BYTES))
        (report,) = Supervisor(self._job._replace(tasks=[roomy]), self._nursery).reports()
        return report.failure is None


def without(tasks: Sequence[Task], cells: Container[tuple[int, int]]) -> list[Task]:
    """What is left of the tasks without these pairs of case and cell."""
    left = (task._replace(cells=tuple(c for c in task.cells if (task.case, c) not in cells)) for task in tasks)
    return [task for task in left if task.cells]


def _new_reports(file: BinaryIO) -> Iterator[Report]:
    """Those written since the last call. One that is half written waits for the next."""
    while True:
        start = file.tell()
        try:
            reports = pickle.load(file)
        except (EOFError, pickle.UnpicklingError):
            file.seek(start)
            return
        yield from reports
