"""Putting each cell's strategy and allocator into its arm, by a preloaded library."""

import os
from pathlib import Path

from dropbench.errors import CellError, InputError
from dropbench.harness.benches.command.processes import Arm
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.kept import keep
from dropbench.kernels.catalog.strategies import find, resolve
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.lean.preload import preload, scout
from dropbench.kernels.lean.runtimes import Runtime, require_called, runtimes_in
from dropbench.kernels.process_layout import NOTES_VARIABLE
from dropbench.results.records import OWN_ALLOCATOR, Case, Cell
from dropbench.workloads.spec import Spec


class Loops:
    """A stock run under `scouting` shows which Lean runtimes the command loads. Then `in_arm` builds for those."""

    def __init__(self, case: Case) -> None:
        self._cells, self._runtimes = case.cells, list[Runtime]()
        self._allocator = None if case.allocator == OWN_ALLOCATOR else allocator_of(case.allocator)
        self.strategies = {number: _strategy_of(cell) for number, cell in enumerate(case.cells) if not cell.command}
        self.stock_cells = [number for number, strategy in self.strategies.items() if strategy.is_lean]

    def code(self, cell: int) -> str:
        return keep(self.strategies[cell], "malloc") if self.strategies else ""

    def identities(self) -> list[str]:
        return [runtime.identity for runtime in self._runtimes]

    def scouting(self, stock: Arm) -> Arm:
        return self.noting(_preloading(scout(), stock))

    def learn_from(self, stock: Arm) -> None:
        try:
            self._runtimes = runtimes_in(_notes(stock))
        except InputError as error:
            raise CellError("not called", str(error)) from None

    def in_arm(self, cell: int, arm: Arm) -> Arm:
        """Raises CellError for a strategy that the gate rejects."""
        strategy = self.strategies.get(cell)
        library = preload(strategy, self._allocator, self._runtimes)
        return _preloading(library, arm) if library else arm

    def noting(self, arm: Arm) -> Arm:
        """The arm for an untimed run, in which its library notes what it did."""
        _notes(arm).mkdir()
        return arm._replace(exports={**arm.exports, NOTES_VARIABLE: str(_notes(arm))})

    def require_called(self, arm: Arm) -> None:
        require_called(_notes(arm))


def _strategy_of(cell: Cell) -> Strategy:
    """Lean's own loop is the one that the command has, so it needs no Lean on PATH."""
    spec = Spec.parse(cell.spec)
    if cell.kept:
        return resolve(spec, kept=cell.kept)
    if find(spec).is_bound:
        raise InputError(f"{cell.strategy} is a bound, and cannot free a program's objects; leave it out")
    return find(spec) if find(spec).is_lean else resolve(spec, cell.revision)


def _notes(arm: Arm) -> Path:
    return arm.output.with_name("notes")


def _preloading(library: Path, arm: Arm) -> Arm:
    """Libraries lie in the cache under digests, so every arm's path has one length."""
    if any(separator in str(library) for separator in " :"):
        raise InputError(f"LD_PRELOAD cannot name {library}; set DROPBENCH_CACHE to a path with no space or colon")
    preloads = filter(None, [str(library), arm.environment.get("LD_PRELOAD")])
    return arm._replace(exports={"LD_PRELOAD": os.pathsep.join(preloads)})
