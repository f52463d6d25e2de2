"""Starting workers, and turning their crashes and hangs into the status of a cell."""

import errno
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from dropbench.harness.run.worker import NO_CELL, PLACE, PLACE_FILE, REPORTS_FILE, Job, Report, Task
from dropbench.kernels.layout import EXIT_HEAP_EXHAUSTED

ROOMY_STACK_BYTES = 2 << 30
LOG_FILE = "log"
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def python_command(module: str) -> list[str]:
    """Run a module's `main` under its own name, so that what it pickles can be read here."""
    return [sys.executable, "-P", "-c", f"from {module} import main; main()"]


@contextmanager
def started(
    command: Sequence[str], environment: Mapping[str, str], folder: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    """A process in a group of its own, which is gone, children and all, when the block ends."""
    with (folder / LOG_FILE).open("wb") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, start_new_session=True
        )
    assert process.stdin
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError):
            process.stdin.close()
        process.wait()


def send(process: "subprocess.Popen[bytes]", job: Job) -> int:
    """Hand over the job, and wait for the exit status. Standard input stays open, as a lifeline."""
    assert process.stdin
    with suppress(BrokenPipeError):
        process.stdin.write(pickle.dumps(job))
        process.stdin.flush()
    return process.wait()


def supervise(job: Job, environment: Mapping[str, str], launcher: Sequence[str] = ()) -> list[Report]:
    """One report for each cell of the job, from as many workers as that takes."""
    reports: list[Report] = []
    while job.tasks:
        reports += _attempt(job, environment, launcher)
        job = job._replace(tasks=without(job.tasks, {(report.case, report.cell) for report in reports}))
    return reports


def without(tasks: Sequence[Task], cells: Container[tuple[int, int]]) -> list[Task]:
    """What is left of the tasks without these pairs of case and cell."""
    left = (task._replace(cells=tuple(c for c in task.cells if (task.case, c) not in cells)) for task in tasks)
    return [task for task in left if task.cells]


def _attempt(job: Job, environment: Mapping[str, str], launcher: Sequence[str], retry: bool = True) -> list[Report]:
    with tempfile.TemporaryDirectory(prefix="dropbench-worker-") as name:
        folder = Path(name)
        (folder / PLACE_FILE).write_bytes(PLACE.pack(job.tasks[0].case, NO_CELL))
        (folder / REPORTS_FILE).touch()
        with started(
            [*launcher, *python_command("dropbench.harness.run.worker"), name], environment, folder
        ) as process:
            status = send(process, job)
        reports = list(_read_reports(folder / REPORTS_FILE))
        case, cell = PLACE.unpack((folder / PLACE_FILE).read_bytes())
        words = last_words(folder)
    if status == 0 and reports:
        return reports
    if retry and -status in FROM_OUTSIDE:  # Unless it happens twice, that says nothing of the cell.
        return _attempt(job, environment, launcher, retry=False)
    if f"[Errno {errno.ENOSPC}]" in words:  # No fault of the cell's, so it must not be stored as one.
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tempfile.gettempdir())
    task = next(task for task in job.tasks if task.case == case)
    done = {report.cell for report in reports if report.case == case}
    failure = cause(status, task, words)
    if cell != NO_CELL and status in (-signal.SIGSEGV, -signal.SIGBUS) and _needs_stack(job, task, cell, environment):
        failure = (
            "stack overflow",
            f"it needs more than the {task.prepared.stack_bytes >> 20} MiB of stack that it has",
        )
    blamed = task.cells if cell == NO_CELL else [cell]
    return reports + [Report(case, each, failure=failure) for each in blamed if each not in done]


def _needs_stack(job: Job, task: Task, cell: int, environment: Mapping[str, str]) -> bool:
    """A crash that goes away with a far larger stack was an overflow."""
    if job.mode not in ("check", "inspect") or task.prepared.stack_bytes >= ROOMY_STACK_BYTES:
        return False
    roomy = task._replace(cells=(cell,), prepared=task.prepared._replace(stack_bytes=ROOMY_STACK_BYTES))
    return all(report.failure is None for report in _attempt(job._replace(tasks=[roomy]), environment, ()))


def last_words(folder: Path) -> str:
    lines = (folder / LOG_FILE).read_bytes()[-2000:].decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else ""


def cause(status: int, task: Task, words: str) -> tuple[str, str]:
    """What a worker's end says of the cell that it was at."""
    if status in task.prepared.exits:
        return task.prepared.exits[status]
    if status == EXIT_HEAP_EXHAUSTED or words.startswith("MemoryError"):
        return "out of memory", "the allocator had no more room"
    if status == -signal.SIGALRM:
        return ("timeout", f"one sample took over {task.prepared.timeout_s:.3g} s; if it is only slow, raise --timeout")
    if status < 0:
        return "crash", f"{signal.strsignal(-status)}{': ' + words if words else ''}"
    return "error", words or f"the worker exited with status {status}"


def _read_reports(path: Path) -> Iterator[Report]:
    with path.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)
