"""An IR program in a worker."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dropbench.errors import CellError
from dropbench.harness.benches.base import Bench
from dropbench.kernels.audit_layout import Audit
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.heap import foreign
from dropbench.kernels.heap.audit import auditor_of, check_balance
from dropbench.kernels.heap.install import diverted, install, install_function
from dropbench.kernels.heap.real import DOUBTFUL_BLOCKS, Account
from dropbench.kernels.heap.recycling import check_recycling
from dropbench.kernels.layout import NULL
from dropbench.kernels.programs.loader import Layout, Loaded, Memory, Tally, count
from dropbench.kernels.toolchain.load import FREES, PROCESS, address_in
from dropbench.workloads.ir.interpret.counts import Execution
from dropbench.workloads.ir.interpret.traps import Trap

STACK_BYTES = 256 << 20
_STRATEGY_STACK_BYTES = 8 << 20  # Kept back for the strategy that the deepest frame calls.


class Interpreted(NamedTuple):
    """What the interpreter made of an argument that it could afford: an outcome, or else a memory error."""

    arg: int
    outcome: Execution | None
    fault: str = ""


class Variant(NamedTuple):
    """A program after one list of passes. That of a case's first cell has had none."""

    timed: Path
    counting: Path
    layout: Layout
    interpreted: Interpreted | None


class ProgramBench(Bench):
    """Cells whose variants have the same build share one copy of it, as do passes that change nothing."""

    def __init__(
        self,
        cells: Sequence[tuple[Variant, Strategy]],
        audit_code: Path,
        *,
        arg: int,
        expected: int | None,
        heap_bytes: int,
        allocator: str,
        huge_pages: bool = False,
    ) -> None:
        self._cells, self._audit_code, self._arg, self._expected = cells, audit_code, arg, expected
        self._allocator, stack_bytes = allocator_of(allocator), STACK_BYTES - _STRATEGY_STACK_BYTES
        self._memory = Memory(heap_bytes, stack_bytes, flat=not self._allocator.real, huge_pages=huge_pages)
        self._account = Account() if self._allocator.real else None
        self._tallies: dict[Path, Tally] = {}
        self._timed: dict[Path, Loaded] = {}
        self._left: dict[Path, int] = {}  # By counting build: the objects that every run must leave on a flat heap.

    def check(self, cell: int) -> Mapping[str, float]:
        variant, strategy = self._cells[cell]
        with _traps_as_statuses():
            self._require_answer(self._tally(self._cells[0][0]).outcome.answer, "the program")
            outcome, left = self._tally(variant)
            self._require_answer(outcome.answer, "the program after its passes")
            if left and self._allocator.real:
                raise CellError("unsupported", f"it leaks {left:,} objects by design, which only -a flat can reclaim")
            self._left[variant.counting] = left
            if strategy.recycles:
                check_recycling(strategy.code["ledger"])
            self._audit(cell, outcome.startup.allocations + outcome.counts.allocations)
            self._run(cell)
        counts, startup = outcome.counts, outcome.startup
        return {
            "objects": counts.allocations - left,
            **{name: value for name, value in vars(counts).items() if name != "cascades"},
            "startup_allocations": startup.allocations,
            "startup_bytes": startup.peak_bytes,
            "static_bytes": outcome.static_bytes,
        }

    def inspect(self, cell: int) -> Mapping[str, Any]:
        counts = dict(self.check(cell))
        outcome = self._tally(self._cells[cell][0]).outcome
        freed, cascades = counts.pop("objects"), dict(sorted(outcome.counts.cascades.items()))
        return {"answer": outcome.answer, "freed": freed, **counts, "cascades": cascades}

    def sample(self, cell: int) -> Mapping[str, float]:
        with _traps_as_statuses():
            if self._cells[cell][0].timed not in self._timed:
                self._run(cell)  # It touches the heap's pages, and finds the constants that are built on first use.
            return self._run(cell)

    def run_under_callgrind(self, cell: int) -> None:
        self.sample(cell)
        self._run(cell, by="run_under_callgrind")

    def close(self) -> None:
        """The mappings go with this object, and each run gives back what it took from a real allocator."""

    def _run(self, cell: int, by: str = "run") -> dict[str, int]:
        variant, strategy = self._cells[cell]
        if variant.timed not in self._timed:
            self._timed[variant.timed] = Loaded(variant.timed, variant.layout, self._memory)
        program = self._timed[variant.timed]
        if strategy.recycles:
            install_function(program.library.address("drop"), strategy.parameter)
        else:
            install(strategy)
        if self._account is None:
            return self._verified_run(program, variant, by)
        self._account.taking()
        times = self._account.returning(partial(self._verified_run, program, variant, by))
        if (excess := self._account.excess_blocks()) > DOUBTFUL_BLOCKS:
            check_balance(excess, exact=False)
        return times

    def _verified_run(self, program: Loaded, variant: Variant, by: str = "run") -> dict[str, int]:
        with program.fresh():
            startup_ns, elapsed_ns = program.start_up(), program.run(self._arg, by)
            if self._memory.arena:
                left = self._memory.blocks_in_use() - program.persistent_objects
                check_balance(left - self._left.setdefault(variant.counting, left))
        self._require_answer(program.answer, "the timed code")
        return {"elapsed_ns": max(elapsed_ns, 1), "startup_ns": max(startup_ns, 1)}

    def _audit(self, cell: int, allocations: int) -> None:
        """Run with a `free` that destroys each block first, and counts its calls."""
        variant, strategy = self._cells[cell]
        auditor, real = auditor_of(self._audit_code), self._allocator.real
        stand_in = auditor.address("destroy_and_free")
        program = Loaded(variant.timed, variant.layout, self._memory, dict.fromkeys(FREES, stand_in))
        if real:
            names = ("malloc_usable_size", "free") if self._allocator.prefix_bytes else ("mi_usable_size", "mi_free")
            block_size, free = (address_in(PROCESS, name) for name in names)
        else:
            block_size, free = map(program.library.address, ("block_size", "free_block"))
        # The flat allocator and a strategy's own `deallocate` are inlined, so only a counting build can be diverted.
        with diverted(strategy, "timed" if real and not strategy.recycles else "counting", stand_in):
            is_patched = free in foreign.own_frees(strategy.runtime)
            auditor.words[[Audit.BLOCK_SIZE, Audit.FREE, Audit.FREES]] = block_size, NULL if is_patched else free, 0
            self._verified_run(program, variant)
        if real and not strategy.recycles:
            check_balance(allocations - int(auditor.words[Audit.FREES]))

    def _tally(self, variant: Variant) -> Tally:
        """The exact counts at the real argument, from a build that has first agreed with the interpreter."""
        _, counting, layout, interpreted = variant
        if counting not in self._tallies:
            program = Loaded(counting, layout, self._memory)
            if interpreted:
                arg, expected, fault = interpreted
                if not expected:
                    raise CellError("memory error", f"{fault} (interpreted with the argument {arg})")
                seen = count(program, arg).outcome
                if (seen.answer, seen.counts) != (expected.answer, expected.counts):
                    raise CellError("wrong answer", f"at {arg}, compiled code disagrees with the interpreter")
            self._tallies[counting] = count(program, self._arg)
        return self._tallies[counting]

    def _require_answer(self, answer: int, source: str) -> None:
        """With none given, the first answer seen is the one that all must give."""
        if self._expected is None:
            self._expected = answer
        if answer != self._expected:
            raise CellError("wrong answer", f"{source} gives {answer}, not {self._expected}")


@contextmanager
def _traps_as_statuses() -> Iterator[None]:
    try:
        yield
    except Trap as trap:
        raise CellError(trap.status, str(trap)) from None
