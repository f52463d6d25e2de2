"""An IR program in the coordinator: verified, put through each arm's passes, lowered and interpreted."""

from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import InputError
from dropbench.harness.benches.base import Prepared, Subject
from dropbench.harness.benches.program.bench import STACK_BYTES, Interpreted, ProgramBench, Variant
from dropbench.kernels.catalog import builds, kept
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.programs.globals import Global
from dropbench.kernels.programs.loader import Layout
from dropbench.kernels.programs.lowering.unit import Unit, lower
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.binary import machine_digest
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
        self.strategies = [resolve(Spec.parse(cell.spec), cell.revision, cell.kept) for cell in case.cells]
        for cell, strategy in zip(case.cells, self.strategies, strict=True):
            if strategy.is_bound:
                raise InputError(f"the strategy {cell.strategy} suits dead graphs only; leave it out for programs")
        arms = dict.fromkeys(cell.passes for cell in case.cells)
        self.arms = {arm: _lowered(self.program, whole.source, entry, arm) for arm in arms}
        for arm, lowered in self.arms.items():
            if lowered.unit.layout.has_stack_objects and allocator_of(case.allocator).real:
                after = f" after {arm}" if arm else ""
                raise InputError(f"{case.workload} has stack objects{after}, which need -a flat, not {case.allocator}")
        self.fingerprint = digest(show(self.program))
        self._kept = {cell.kept: self._kept_variant(cell.kept) for cell in case.cells if cell.kept}

    @classmethod
    def keys(cls, spec: Spec) -> Mapping[str, Key]:
        return program_keys(spec.name)

    def builds(self) -> list[Build]:
        allocator, units = self.case.allocator, [lowered.unit for lowered in self.arms.values()]
        timed = (self._timed(number) for number, cell in enumerate(self.case.cells) if not cell.kept)
        loops = (build for each in self.strategies for build in builds.of_strategy(each, allocator).values())
        return [*timed, *(unit.counting() for unit in units), *loops, builds.AUDIT]

    def code(self, cell: int) -> str:
        """The program's own code counts too, so that a worse pass or lowering is a change like any other."""
        if earlier := self.case.cells[cell].kept:
            return earlier
        timed, counting, layout, _ = self._variant(cell)
        files = {"timed": cache.read(timed) or b"", "counting": cache.read(counting) or b""}
        own = digest(machine_digest(files["timed"]), layout.statics, layout.literals, self._interface())
        files |= {"layout": layout.as_json(), "interface": self._interface()}
        return kept.keep(self.strategies[cell], self.case.allocator, own, files)

    def _interface(self) -> bytes:
        """What kept code must agree on with this run: the source program, and the places of its global words."""
        return f"{self.fingerprint} {' '.join(f'{word.name}={word.value}' for word in Global)}".encode()

    def _kept_variant(self, code: str) -> Variant:
        files = kept.attachments_of(code)
        if files.get("interface") != self._interface():
            raise InputError(f"the kept code {code} is of another program than {self.case.workload} is now")
        timed, counting = (cache.keep_entry(files[name]) for name in ("timed", "counting"))
        return Variant(timed, counting, Layout.of_json(files["layout"]), None)

    def _timed(self, cell: int) -> Build:
        strategy, unit = self.strategies[cell], self.arms[self.case.cells[cell].passes].unit
        return unit.timed(self.case.allocator, strategy.source if strategy.recycles else None)

    def _variant(self, cell: int) -> Variant:
        if earlier := self.case.cells[cell].kept:
            return self._kept[earlier]
        program, unit = self.arms[self.case.cells[cell].passes]
        interpreted = _interpreted(program, self.values["entry"], self.values["arg"])
        return Variant(self._timed(cell).entry(), unit.counting().entry(), unit.layout, interpreted)

    def prepare(self, scratch: Path) -> Prepared:
        allocator, arg = self.case.allocator, self.values["arg"]
        bench = partial(
            ProgramBench,
            [(self._variant(cell), builds.built(each, allocator)) for cell, each in enumerate(self.strategies)],
            builds.AUDIT.entry(),
            arg=arg,
            expected=self.values["expect"],
            heap_bytes=self.values["heap"],
            allocator=allocator,
            huge_pages=self.settings.huge_pages,
        )
        functions = [decl for decl in self.program.decls if isinstance(decl, ir.Def)]
        shape = {"functions": len(functions), "statements": sum(len([*instructions(f.body)]) for f in functions)}
        return Prepared(bench, self.fingerprint, shape, TIMEOUT_S, stack_bytes=STACK_BYTES, countable=True)


@lru_cache(maxsize=256)
def _lowered(program: ir.Program, _source: str, entry: str, passes: str) -> _Lowered:
    """Remembered, since planning, measuring and each point of a sweep all ask. Messages depend on `_source`."""
    if names := pass_names(passes):
        program = reachable(optimize(program, names), entry)
    else:
        verify(program)
    return _Lowered(program, lower(program, entry))


@lru_cache(maxsize=256)
def _interpreted(program: ir.Program, entry: str, arg: int) -> Interpreted | None:
    for tried in (arg, *(small for small in SMALL_ARGS if small < arg)):
        try:
            return Interpreted(tried, interpret(program, entry, tried, max_steps=INTERPRETED_STEPS))
        except MemoryFault as fault:
            return Interpreted(tried, None, str(fault))
        except Trap:
            continue  # Either it is too long, or compiled code will meet the same trap.
    return None
