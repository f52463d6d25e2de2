"""An IR program in a worker."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from dropbench.errors import CellError
from dropbench.harness.benches.base import Bench
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.heap.audit import check_balance
from dropbench.kernels.heap.install import install
from dropbench.kernels.programs.globals import Global
from dropbench.kernels.programs.loader import Layout, Loaded, Memory, Tally, count
from dropbench.kernels.toolchain import foreign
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
    """A program after one list of passes. The first variant of a case has had none."""

    timed: Path
    counting: Path
    layout: Layout
    interpreted: Interpreted | None


class ProgramBench(Bench):
    def __init__(
        self,
        variants: Sequence[Variant],
        cells: Sequence[tuple[int, Strategy]],
        *,
        arg: int,
        expected: int | None,
        heap_bytes: int,
        flat: bool,
        huge_pages: bool = False,
    ) -> None:
        self._variants, self._cells, self._arg, self._expected = variants, cells, arg, expected
        self._memory = Memory(heap_bytes, STACK_BYTES - _STRATEGY_STACK_BYTES, flat=flat, huge_pages=huge_pages)
        self._counted: dict[int, tuple[Loaded, Tally]] = {}
        self._timed: dict[int, Loaded] = {}
        self._left: dict[int, int] = {}  # By variant: the objects that every run must leave on a flat heap.

    def check(self, cell: int) -> Mapping[str, float]:
        variant = self._cells[cell][0]
        with _traps_as_statuses():
            self._require_answer(self._tally(0).outcome.answer, "the program")
            outcome, self._left[variant] = self._tally(variant)
            self._require_answer(outcome.answer, "the program after its passes")
            if self._memory.arena:
                self._run(cell)
            else:
                self._observe_frees(cell)
        counts, startup = outcome.counts, outcome.startup
        return {
            "objects": counts.allocations - self._left[variant],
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
            if self._cells[cell][0] not in self._timed:
                self._run(cell)  # It touches the heap's pages, and finds the constants that are built on first use.
            return self._run(cell)

    def run_under_callgrind(self, cell: int) -> None:
        self.sample(cell)
        self._run(cell, by="run_under_callgrind")

    def close(self) -> None:
        """The mappings go with this object, and each run gives back what it took from a real allocator."""

    def _run(self, cell: int, by: str = "run") -> dict[str, int]:
        variant, strategy = self._cells[cell]
        if variant not in self._timed:
            self._timed[variant] = Loaded(self._variants[variant].timed, self._variants[variant].layout, self._memory)
        program = self._timed[variant]
        install(strategy)
        with program.fresh():
            startup_ns, elapsed_ns = program.start_up(), program.run(self._arg, by)
            if self._memory.arena:
                left = self._memory.blocks_in_use() - program.persistent_objects
                check_balance(left - self._left.setdefault(variant, left))
        self._require_answer(program.answer, "the timed code")
        return {"elapsed_ns": max(elapsed_ns, 1), "startup_ns": max(startup_ns, 1)}

    def _observe_frees(self, cell: int) -> None:
        """Run the timed code with a `free` that counts its calls."""
        variant, strategy = self._cells[cell]
        counter, (outcome, left) = self._counted[variant]
        if left:
            raise CellError("unsupported", f"it leaks {left:,} objects by design, which only -a flat can reclaim")
        stand_in = {"free": counter.library.address("counted_free")}
        program = Loaded(self._variants[variant].timed, self._variants[variant].layout, self._memory, stand_in)
        counter.words[Global.FREES] = 0
        install(strategy, free=stand_in["free"])
        with foreign.interposed_free(stand_in["free"]), program.fresh():
            program.start_up()
            program.run(self._arg)
        check_balance(outcome.startup.allocations + outcome.counts.allocations - counter[Global.FREES])
        self._require_answer(program.answer, "the timed code")

    def _tally(self, variant: int) -> Tally:
        """The exact counts at the real argument, from a build that has first agreed with the interpreter."""
        if variant not in self._counted:
            _, counting, layout, interpreted = self._variants[variant]
            program = Loaded(counting, layout, self._memory)
            if interpreted and not interpreted.outcome:
                raise CellError(
                    "memory error", f"{interpreted.fault} (interpreted with the argument {interpreted.arg})"
                )
            if interpreted and interpreted.outcome:
                seen = count(program, interpreted.arg).outcome
                if (seen.answer, seen.counts) != (interpreted.outcome.answer, interpreted.outcome.counts):
                    raise CellError(
                        "wrong answer", f"at {interpreted.arg}, compiled code disagrees with the interpreter"
                    )
            self._counted[variant] = program, count(program, self._arg)
        return self._counted[variant][1]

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
