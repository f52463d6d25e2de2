"""An untimed run that shows how a command behaves, and so how it may be timed."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import CellError
from dropbench.harness.benches.command.processes import Arm, Family, Usage, adopted
from dropbench.harness.benches.command.turns import Running, prepare
from dropbench.harness.benches.command.writes import Writes

LOOK_EVERY_S = 0.001


class Behaviour(NamedTuple):
    usage: Usage
    hazard: str | None  # Why two copies must not overlap, as a clause: "writes out.o".
    waiting_share: float  # Of its wall time, in which none of its threads could run.
    parallel_share: float  # In which several could.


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
    wall_s = usage.wall_ns / 1e9
    return Behaviour(usage, hazard, threads.waiting_s / wall_s, threads.parallel_s / wall_s)


class _Threads:
    """Samples how many of a family's threads could run. Those that wait for a core count, so load changes little.

    A stretch counts only if the looks at both its ends agree, since one look can fall on a handover between threads.
    """

    def __init__(self, family: Family, group: int) -> None:
        self.waiting_s, self.parallel_s, self.has_left_group = 0.0, 0.0, False
        self._family, self._group = family, group
        self._before: int | None = None
        self._looked_at = 0.0

    def look(self) -> None:
        groups = self._family.groups()
        self.has_left_group |= any(group != self._group for group in groups.values())
        runnable, now = sum(map(_runnable, groups)), time.perf_counter()
        if self._before is not None:
            if not runnable and not self._before:
                self.waiting_s += now - self._looked_at
            if runnable > 1 and self._before > 1:
                self.parallel_s += now - self._looked_at
        self._before, self._looked_at = runnable, now


def _runnable(pid: int) -> int:
    threads = 0
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208 (this runs a thousand times a second)
            with suppress(FileNotFoundError, ProcessLookupError):
                if Path(f"/proc/{pid}/task/{thread}/stat").read_bytes().rpartition(b") ")[2].startswith(b"R"):
                    threads += 1
    return threads
