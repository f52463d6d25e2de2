"""Putting each cell's strategy and allocator into its arm, by a preloaded library."""

import os
import shutil
from pathlib import Path

from dropbench.errors import CellError, InputError
from dropbench.harness.benches.command.arms.processes import Arm
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.kept import keep
from dropbench.kernels.catalog.strategies import find, resolve
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.gate.verdict import Rejected, require
from dropbench.kernels.lean.installation import Lean, find_lean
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
        if strategy := self.strategies.get(cell):
            layout = "lean-mimalloc" if self._runtimes[0].has_mimalloc else "malloc"
            try:
                require(strategy, self._cells[cell].strategy, layout, any(map(_has_sticky_counts, self._runtimes)))
            except Rejected as rejected:
                raise CellError(rejected.status, rejected.detail) from None
        library = preload(strategy, self._allocator, self._runtimes)
        return _preloading(library, arm) if library else arm

    def noting(self, arm: Arm) -> Arm:
        """The arm for an untimed run, which notes what its library did. For an allocator alone, the loader tells."""
        notes = _notes(arm)
        notes.mkdir()
        if self.strategies:
            return arm._replace(exports={**arm.exports, NOTES_VARIABLE: str(notes)})
        logging = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(notes / "loader")} if arm.exports else {}
        return arm._replace(exports={**arm.exports, **logging})

    def require_called(self, arm: Arm) -> None:
        """Raise CellError unless the library took effect in the run that `noting` made."""
        if self.strategies:
            require_called(_notes(arm))
        elif arm.exports:
            started = b"calling init: " + os.fsencode(arm.exports["LD_PRELOAD"].split(os.pathsep)[0])
            if not any(started in log.read_bytes() for log in _notes(arm).iterdir()):
                raise CellError(
                    "not called", "no process loaded the allocator, as a static program cannot; leave out -a"
                )


def _strategy_of(cell: Cell) -> Strategy:
    """Lean's own loop is the one that the command has, so it needs no Lean on PATH."""
    spec = Spec.parse(cell.spec)
    if cell.kept:
        return resolve(spec, kept=cell.kept)
    if find(spec).is_bound:
        raise InputError(f"{cell.strategy} is a bound, and cannot free a program's objects; leave it out")
    return find(spec) if find(spec).is_lean else resolve(spec, cell.revision)


def _has_sticky_counts(runtime: Runtime) -> bool:
    """By the headers of the installation that holds it. An executable is taken to be the installed Lean's work."""
    for folder in runtime.path.parents:
        if (folder / "include/lean/lean.h").is_file():
            return Lean(folder).has_sticky_counts
    return bool(shutil.which("lean")) and find_lean().has_sticky_counts


def _notes(arm: Arm) -> Path:
    return arm.output.with_name("notes")


def _preloading(library: Path, arm: Arm) -> Arm:
    """Libraries lie in the cache under digests, so every arm's path has one length."""
    if any(separator in str(library) for separator in " :"):
        raise InputError(f"LD_PRELOAD cannot name {library}; set DROPBENCH_CACHE to a path with no space or colon")
    preloads = filter(None, [str(library), arm.environment.get("LD_PRELOAD")])
    return arm._replace(exports={"LD_PRELOAD": os.pathsep.join(preloads)})
