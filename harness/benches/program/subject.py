"""An IR program in the coordinator: verified, put through each arm's passes, lowered and interpreted."""

from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import InputError
from dropbench.harness.benches.base import Prepared, Subject
from dropbench.harness.benches.program.bench import STACK_BYTES, Interpreted, ProgramBench, Variant
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.programs.lowering.unit import Unit, lower
from dropbench.kernels.toolchain.build import Build
from dropbench.kernels.toolchain.cache import digest
from dropbench.results.records import Case, Settings
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.entry import runnable
from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.interpret.traps import MemoryFault, Trap
from dropbench.workloads.ir.passes.registry import optimize, pass_names
from dropbench.workloads.ir.text.parser import read
from dropbench.workloads.ir.text.printer import show
from dropbench.workloads.ir.verify.verifier import verify
from dropbench.workloads.ir.walk import instructions, reachable
from dropbench.workloads.programs.catalog import path_of, program_keys
from dropbench.workloads.spec import Key, Spec

TIMEOUT_S = 60

# The interpreter is a thousand times slower than compiled code. It gets this long at the real argument,
# and failing that at a small one.
INTERPRETED_STEPS = 150_000
SMALL_ARGS = (20, 3, 1)


class _Lowered(NamedTuple):
    program: ir.Program
    unit: Unit


class ProgramSubject(Subject):
    measures = ("run",)
    takes_passes = True

    def __init__(self, case: Case, settings: Settings) -> None:
        super().__init__(case, settings)
        spec = Spec.parse(case.spec)
        self.values = spec.resolve(self.keys(spec))
        whole, entry = read(path_of(spec.name)), self.values["entry"]
        self.program = runnable(whole, entry, self.values["arg"] or 0)
        if self.values["arg"] is None:
            raise InputError(f"{case.workload} needs an argument; write it like {Path(spec.name).name}:arg=1000")
        self.strategies = [resolve(Spec.parse(cell.spec)) for cell in case.cells]
        for cell, strategy in zip(case.cells, self.strategies, strict=True):
            if strategy.is_bound or not strategy.frees:
                raise InputError(f"the strategy {cell.strategy} suits dead graphs only; leave it out for programs")
        arms = dict.fromkeys(cell.passes for cell in case.cells)
        self.arms = {arm: _lowered(self.program, whole.source, entry, arm) for arm in arms}
        for arm, lowered in self.arms.items():
            if lowered.unit.layout.has_stack_objects and allocator_of(case.allocator).real:
                after = f" after {arm}" if arm else ""
                raise InputError(f"{case.workload} has stack objects{after}, which need -a flat, not {case.allocator}")

    @classmethod
    def keys(cls, spec: Spec) -> Mapping[str, Key]:
        return program_keys(spec.name)

    def builds(self) -> list[Build]:
        allocator, units = self.case.allocator, [lowered.unit for lowered in self.arms.values()]
        loops = (build for each in self.strategies for build in builds.of_strategy(each, allocator).values())
        return [*(unit.timed(allocator) for unit in units), *(unit.counting() for unit in units), *loops]

    def prepare(self, scratch: Path) -> Prepared:
        allocator, entry, arg = self.case.allocator, self.values["entry"], self.values["arg"]
        variants: dict[ir.Program, Variant] = {}  # Passes that change nothing share one copy of the code.
        for program, unit in self.arms.values():
            if program not in variants:
                code = unit.timed(allocator).entry(), unit.counting().entry()
                variants[program] = Variant(*code, unit.layout, _interpreted(program, entry, arg))
        numbers = {name: list(variants).index(lowered.program) for name, lowered in self.arms.items()}
        cells = zip(self.case.cells, self.strategies, strict=True)
        bench = partial(
            ProgramBench,
            list(variants.values()),
            [(numbers[cell.passes], builds.built(strategy, allocator)) for cell, strategy in cells],
            arg=arg,
            expected=self.values["expect"],
            heap_bytes=self.values["heap"],
            flat=not allocator_of(allocator).real,
            huge_pages=self.settings.huge_pages,
        )
        functions = [decl for decl in self.program.decls if isinstance(decl, ir.Def)]
        shape = {"functions": len(functions), "statements": sum(len([*instructions(f.body)]) for f in functions)}
        return Prepared(bench, digest(show(self.program)), shape, TIMEOUT_S, stack_bytes=STACK_BYTES, countable=True)


@lru_cache(maxsize=256)
def _lowered(program: ir.Program, _source: str, entry: str, passes: str) -> _Lowered:
    """Remembered, since planning, measuring and each point of a sweep all ask. Messages depend on `_source`."""
    if names := pass_names(passes):
        program = reachable(optimize(program, names), entry)
    else:
        verify(program)
    return _Lowered(program, lower(program, entry))


def _interpreted(program: ir.Program, entry: str, arg: int) -> Interpreted | None:
    for tried in (arg, *(small for small in SMALL_ARGS if small < arg)):
        try:
            return Interpreted(tried, interpret(program, entry, tried, max_steps=INTERPRETED_STEPS))
        except MemoryFault as fault:
            return Interpreted(tried, None, str(fault))
        except Trap:
            continue  # Either it is too long, or compiled code will meet the same trap.
    return None
