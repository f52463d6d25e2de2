"""A whole Lean program in a worker: each sample is one process."""

import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from dropbench.errors import CellError
from dropbench.harness.benches.base import Bench


class ExecutableBench(Bench):
    def __init__(self, stock: Path, output: Path, executables: Sequence[Path], arguments: Sequence[str]) -> None:
        self._stock, self._saved, self._executables, self._arguments = stock, output, executables, arguments

    def _run(self, executable: Path) -> bytes:
        ran = subprocess.run([executable, *self._arguments], stdin=subprocess.DEVNULL, capture_output=True)
        if ran.returncode < 0:
            raise CellError("crash", str(signal.strsignal(-ran.returncode)))
        if ran.returncode:
            words = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CellError("error", f"the program exited with status {ran.returncode}: {words}")
        return ran.stdout

    @cached_property
    def _expected(self) -> bytes:
        """The first worker leaves the stock program's output for the others."""
        if not self._saved.exists():
            output = self._run(self._stock)
            if self._run(self._stock) != output:
                raise CellError(
                    "unstable output", "the stock program prints something else each time; make it repeatable"
                )
            self._saved.write_bytes(output)
        return self._saved.read_bytes()

    def check(self, cell: int) -> Mapping[str, float]:
        """Every sample checks its own output."""
        return {"output_bytes": len(self._expected)}

    def sample(self, cell: int) -> Mapping[str, float]:
        expected, started_ns = self._expected, time.perf_counter_ns()
        output = self._run(self._executables[cell])
        elapsed_ns = time.perf_counter_ns() - started_ns
        if output != expected:
            raise CellError("wrong output", "it prints something other than the stock program does")
        return {"elapsed_ns": elapsed_ns}

    def close(self) -> None:
        """Nothing outlives a sample."""
