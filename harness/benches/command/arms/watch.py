"""An untimed run that shows how a command behaves, and so how it may be timed."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import CellError
from dropbench.harness.benches.command.arms.processes import Arm, Family, Usage, adopted
from dropbench.harness.benches.command.arms.turns import Running, prepare
from dropbench.harness.benches.command.arms.writes import Writes

LOOK_EVERY_S = 0.001


class Behaviour(NamedTuple):
    usage: Usage
    hazard: str | None  # Why two copies must not overlap, as a clause: "writes out.o".
    waiting_share: float  # Of its wall time, in which none of its threads could run.
    parallel_share: float  # Of its CPU time, which a second core could have done meanwhile.


def watch(arm: Arm, own: Sequence[Path] = ()) -> Behaviour | CellError:
    """Run the arm once. It may write in the folders in `own`. This process is of no use for timing afterwards."""
    if error := prepare(arm):
        return error
    hazard = writes = None
    try:
        writes = Writes([arm.output, *own])
    except OSError as error:
        hazard = f"could not be watched for writes ({error})"
    with adopted() as family:
        running = Running(arm, family)
        threads = _Threads(family, running.process.group)
        usage = running.turn(math.inf, threads.look, LOOK_EVERY_S)
    if not isinstance(usage, Usage):
        assert usage
        return usage
    if writes:
        hazard = writes.first or ("starts processes outside its process group" if threads.has_left_group else None)
    threads.end_overlap()
    parallel_ns = max(threads.parallel_ns, usage.cpu_ns - usage.wall_ns)
    return Behaviour(usage, hazard, threads.waiting_ns / usage.wall_ns, parallel_ns / usage.cpu_ns)


class _Threads:
    """Samples which of a family's threads could run. Those that wait for a core count, so load changes little."""

    def __init__(self, family: Family, group: int) -> None:
        self.waiting_ns, self.parallel_ns, self.has_left_group = 0, 0, False
        self._family, self._group = family, group
        self._idle_since_ns: int | None = None
        # While several threads could run: the CPU time of each thread when that began, and at the latest look.
        self._first_ns: dict[Path, int] = {}
        self._latest_ns: dict[Path, int] = {}

    def look(self) -> None:
        groups = self._family.groups()
        self.has_left_group |= any(group != self._group for group in groups.values())
        threads = [thread for pid in groups for thread in _threads_of(pid)]
        runnable = sum(_read(thread / "stat").rpartition(b") ")[2].startswith(b"R") for thread in threads)
        now_ns = time.perf_counter_ns()
        # It takes two looks in a row to show waiting, since one can fall on a handover between threads.
        if not runnable and self._idle_since_ns is not None:
            self.waiting_ns += now_ns - self._idle_since_ns
        self._idle_since_ns = None if runnable else now_ns
        if runnable > 1 or self._first_ns:
            self._latest_ns |= {each: int(text.split()[0]) for each in threads if (text := _read(each / "schedstat"))}
            self._first_ns = self._first_ns or dict(self._latest_ns)
        if runnable <= 1:
            self.end_overlap()

    def end_overlap(self) -> None:
        """Only work beyond the busiest thread's counts, since a thread may queue long to work for a moment."""
        worked_ns = [latest_ns - self._first_ns.get(thread, 0) for thread, latest_ns in self._latest_ns.items()]
        self.parallel_ns += sum(worked_ns) - max(worked_ns, default=0)
        self._first_ns, self._latest_ns = {}, {}


def _threads_of(pid: int) -> list[Path]:
    with suppress(FileNotFoundError, ProcessLookupError):
        return list(Path(f"/proc/{pid}/task").iterdir())
    return []


def _read(path: Path) -> bytes:
    """A thread may have ended since it was listed."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return path.read_bytes()
    return b""
