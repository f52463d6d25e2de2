"""Large heaps take turns: each cell has a process and a heap of its own, and all drop at once on one core.

A large drop waits on memory, whose speed follows the host's other users from one tenth of a second to
the next. The kernel alternates the processes every few milliseconds, so that falls on all of them alike.
Each is timed by its own processor clock.
"""

import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from dropbench.harness.benches.base import Bench

Sample = Mapping[str, float]


class Turns:
    """`at(cell)` encloses each wait for a cell, so that the worker answers for its error, crash or hang."""

    def __init__(self, bench: Bench, cells: Sequence[int], at: Callable[[int], AbstractContextManager[None]]) -> None:
        self._at = at
        self._pids: dict[int, int] = {}
        self._pipes: dict[int, Connection] = {}
        for cell in cells:
            self._pipes[cell], theirs = Pipe()
            self._pids[cell] = os.fork()
            if not self._pids[cell]:
                _serve(bench, cell, theirs)
            theirs.close()

    def round(self, cells: Sequence[int]) -> dict[int, Sample]:
        """Restoring is done together too, so that the heaps' pages are mingled and none is the last in the cache."""
        for _phase in ("restore", "drop", "check"):
            for cell in cells:
                self._start(cell)
            answers = {cell: self._wait(cell) for cell in cells}
        return answers

    def close(self) -> None:
        for pid in self._pids.values():
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    def _start(self, cell: int) -> None:
        with suppress(ConnectionError):  # The wait that follows finds out why.
            self._pipes[cell].send(None)

    def _wait(self, cell: int) -> Sample:
        with self._at(cell):
            try:
                answer: Sample | Exception = self._pipes[cell].recv()
            except (EOFError, ConnectionError):
                _end_as(os.waitpid(self._pids[cell], 0)[1])
            if isinstance(answer, Exception):
                raise answer
            return answer


def _serve(bench: Bench, cell: int, pipe: Connection) -> NoReturn:
    def wait_for_the_others() -> None:
        pipe.send({})
        pipe.recv()

    @contextmanager
    def together() -> Iterator[None]:
        wait_for_the_others()
        yield
        wait_for_the_others()

    try:
        while True:
            pipe.recv()
            pipe.send(bench.sample_within(cell, together()))
    except Exception as error:
        pipe.send(error)
    finally:
        os._exit(1)


def _end_as(wait_status: int) -> NoReturn:
    """End this process as its child ended."""
    if os.WIFSIGNALED(wait_status):
        with suppress(OSError):  # SIGKILL has no other action.
            signal.signal(os.WTERMSIG(wait_status), signal.SIG_DFL)
        signal.raise_signal(os.WTERMSIG(wait_status))
    os._exit(os.WEXITSTATUS(wait_status))
