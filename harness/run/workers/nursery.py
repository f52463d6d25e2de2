"""Starting processes that end with their coordinator.

Importing NumPy and LLVM takes longer than most workers time for. So one process imports them, runs no
kernel, and forks each worker from itself.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dropbench.harness.run.workers import worker

LOG_FILE = "log"


class Child(NamedTuple):
    """A process that leads a group of its own."""

    pid: int
    wait: Callable[[], int]  # Gives its exit status.

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)


def python_command(module: str) -> list[str]:
    """Run a module's `main` under its own name, so that what it pickles can be read here."""
    return [sys.executable, "-P", "-c", f"from {module} import main; main()"]


class Nursery:
    """Forks one worker at a time, all with one environment. Its standard input is the lifeline of them all."""

    def __init__(self, environment: Mapping[str, str], launcher: Sequence[str] = ()) -> None:
        self._environment, self._launcher = environment, launcher
        self._process: subprocess.Popen[bytes] | None = None

    def fork(self, folder: Path) -> Child:
        """Start a worker on the job in this folder. If the nursery dies, its end stands for the worker's."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            with (folder / LOG_FILE).open("ab") as log:
                self._process = subprocess.Popen(
                    [*self._launcher, *python_command(__name__)],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=self._environment,
                    start_new_session=True,
                )
        process = self._process
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(pickle.dumps(folder))
        pid = _next_number(process)

        def wait() -> int:
            status = _next_number(process) if pid else None
            return process.wait() or worker.EXIT_UNFIT if status is None else status

        return Child(pid or process.pid, wait)

    def close(self) -> None:
        if process := self._process:
            with process:
                process.kill()
        self._process = None


def _next_number(process: "subprocess.Popen[bytes]") -> int | None:
    """None once the nursery has ended. Whatever else a user's Python prints as it starts is passed over."""
    assert process.stdout
    with suppress(ValueError):  # The nursery is closed.
        for line in process.stdout:
            if line.startswith(b"worker "):
                return int(line.split()[1])
    return None


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # As an exception, it would pass for a cell's error.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with suppress(EOFError, BrokenPipeError):
        while True:
            folder = pickle.load(sys.stdin.buffer)
            job = pickle.loads((folder / worker.JOB_FILE).read_bytes())  # This imports what the bench needs.
            if not (pid := os.fork()):
                _become_worker(job, folder)
            with suppress(OSError):
                os.setpgid(pid, pid)
            os.write(1, b"\nworker %d\n" % pid)
            os.write(1, b"\nworker %d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become_worker(job: worker.Job, folder: Path) -> None:
    """This never returns, and never tidies up, which would take longer than many a sample."""
    try:
        os.setpgid(0, 0)
        log = os.open(folder / LOG_FILE, os.O_WRONLY | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        worker.work(job, folder)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
