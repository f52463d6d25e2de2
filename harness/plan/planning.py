"""From a suite to a plan: every case and cell spelt out, and all that is wrong with them found before any work."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from dropbench.errors import InputError, unknown
from dropbench.harness.benches.base import Subject
from dropbench.harness.benches.subjects import COMMAND_MEASURE, subject_class, subject_of, subject_with_measure
from dropbench.harness.host import require_support
from dropbench.harness.plan import provenance, wording
from dropbench.harness.plan.keys import Group
from dropbench.harness.plan.places import Homes, located_allocator, located_strategy, located_workload, setup_of
from dropbench.harness.plan.points import Point, Vary, points, vary_of
from dropbench.harness.plan.suite import Suite
from dropbench.kernels.catalog import strategies as catalog
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.lean.installation import find_lean
from dropbench.results.records import OWN_ALLOCATOR, Case, Cell, Kind, Plan, Role, Settings, Setup
from dropbench.workloads.spec import Spec

MAX_CELLS = 10_000
DEFAULT_STRATEGIES = ["dfs", "deque"]
STOCK_PYPERF_PROCESSES = 20


def make_plan(kind: Kind, given: Suite, *, command: str, distributed: bool = False) -> Plan:
    suite = given if given.grids() else Suite.read("sweep" if kind == "sweep" else "default").overridden_by(given)
    stock = {"workers": STOCK_PYPERF_PROCESSES} if suite.settings.get("runner") == "pyperf" else {}
    settings = Settings.model_validate(stock | suite.settings)
    if settings.runner == "pyperf" and (kind == "nightly" or distributed):
        raise InputError("--runner pyperf gives no verdicts and runs on this host only; leave it out")
    require_support(settings)
    cases = [case for grid in suite.grids() for case in _cases(kind, grid, suite.homes)]
    _require_few(sum(len(case.cells) for case in cases))
    _require_used(kind, suite, cases)
    _require_distinct("workload", [(case.workload, case.allocator, case.measure) for case in cases])
    for case in cases:
        subject_of(case, settings)
    code = provenance.measured_code()
    return Plan(
        kind=kind,
        created=datetime.now(UTC),
        command=command.encode(errors="backslashreplace").decode(),
        commit=code.commit,
        dirty=code.dirty,
        note=code.note,
        host=provenance.this_host(),
        distributed=distributed,
        settings=settings,
        cases=cases,
    )


def _cases(kind: Kind, grid: Group, homes: Homes) -> Iterator[Case]:
    vary = vary_of(kind, grid)
    workloads = [located_workload(text, homes) for text in grid.workloads]
    wants_loops = grid.strategies or workloads or kind == "sweep"
    strategies = [located_strategy(text, homes) for text in grid.strategies or DEFAULT_STRATEGIES if wants_loops]
    _require_known(
        vary,
        [*(subject_class(spec).keys(spec) for spec in workloads), *(catalog.find(spec).keys for spec in strategies)],
    )
    _require_few(math.prod(map(len, vary.values())))
    if grid.passes and not any(subject_class(spec).takes_passes for spec in workloads):
        raise InputError("passes apply to programs, and no workload here is one; give an .ir file with -w")
    for spec in workloads:
        yield from _workload_cases(kind, grid, homes, spec, strategies)
    if grid.commands:
        yield from _command_cases(kind, grid, homes, strategies if grid.strategies or kind == "sweep" else [])


def _workload_cases(kind: Kind, grid: Group, homes: Homes, spec: Spec, strategies: list[Spec]) -> Iterator[Case]:
    subject, vary = subject_class(spec), vary_of(kind, grid)
    cells = _cells(subject, _against(subject, strategies) if kind == "sweep" else strategies, vary, grid.passes)
    _require_few(len(grid.workloads) * len(cells))
    native = (
        spec if subject.runs_commands else next((each for each in strategies if catalog.find(each).is_native), None)
    )
    allocators = _allocators(grid.allocators, homes, native) or [_default_allocator(native)]
    measures = dict.fromkeys(text.lower() for text in grid.measures) or subject.measures[:1]
    setup = setup_of(grid, homes) if subject.runs_commands else None
    for point, allocator, measure in itertools.product(points(spec, subject.keys(spec), vary), allocators, measures):
        if measure not in subject.measures:
            raise unknown(f"measure for {spec.title}", measure, subject.measures)
        yield _case(point, allocator, measure, cells, setup)


def _command_cases(kind: Kind, grid: Group, homes: Homes, strategies: list[Spec]) -> Iterator[Case]:
    """With strategies, each command is a workload. Without, the commands are the cells of one case."""
    for command in grid.commands:
        if not command.strip() or "\0" in command or command.encode(errors="replace").decode() != command:
            raise InputError(f"bad command {command!r}; give each as one quoted string of UTF-8 text")
    if strategies:
        subject = subject_with_measure(COMMAND_MEASURE)
        cells = _cells(subject, _against(subject, strategies), vary_of(kind, grid), [])
        workloads = [Point.of_command(command) for command in grid.commands]
    else:
        titles = wording.numbered(grid.commands)
        cells = [
            Cell(strategy=title, command=command, **Point.of_command(command, title).facts())
            for title, command in zip(titles, grid.commands, strict=True)
        ]
        cells[0] = cells[0].model_copy(update={"role": "baseline"})
        workloads = [
            Point.of_command(grid.commands[0], titles[0] if len(cells) == 1 else f"commands against {titles[0]}")
        ]
    allocators = _allocators(grid.allocators, homes, Spec("a command")) or [OWN_ALLOCATOR]
    for point, allocator in itertools.product(workloads, allocators):
        yield _case(point, allocator, COMMAND_MEASURE, cells, setup_of(grid, homes))


def _against(subject: type[Subject], strategies: list[Spec]) -> list[Spec]:
    """The subject's own baseline comes first, and once."""
    baseline = subject.baseline
    return [Spec(baseline), *(spec for spec in strategies if {spec.title.lower(), spec.name.lower()} != {baseline})]


def _cells(subject: type[Subject], strategies: list[Spec], vary: Vary, passes: list[str]) -> list[Cell]:
    loops = [_cell(point) for spec in strategies for point in points(spec, catalog.find(spec).keys, vary)]
    _require_distinct("strategy", [(cell.strategy,) for cell in loops])
    first, *others = (wording.with_passes(cell) for cell in subject.cells(loops, passes))
    return [first.model_copy(update={"role": "baseline"}), *others]


def _cell(point: Point) -> Cell:
    strategy = catalog.find(Spec.parse(point.spec))
    role: Role = "bound" if strategy.is_bound else "candidate"
    return Cell(strategy=point.title, role=role, description=wording.sentence(strategy.summary), **point.facts())


def _case(point: Point, allocator: str, measure: str, cells: list[Cell], setup: Setup | None) -> Case:
    if setup and setup.prepare:
        point = point._replace(definition=point.definition | {"prepare": setup.prepare})
    if setup and setup.copy_project:
        point = point._replace(definition=point.definition | {"copy_project": "True"})
    case = Case(workload=point.title, allocator=allocator, measure=measure, cells=cells, setup=setup, **point.facts())
    return wording.described(case, point.parsed)


def _default_allocator(native: Spec | None) -> str:
    if native is None:
        return "flat"
    with suppress(InputError):  # A loop in C needs no Lean.
        if find_lean().has_mimalloc:
            return "lean-mimalloc"
    return "mimalloc" if allocator_of("mimalloc").installed else "malloc"


def _allocators(texts: list[str], homes: Homes, native: Spec | None) -> list[str]:
    """`native` is something in the case that frees into the process's own allocator."""
    specs = list(dict.fromkeys(spec for text in texts for spec in located_allocator(text, homes)))
    for spec in specs:
        allocator = allocator_of(spec)
        preloads = allocator.preloads()
        if allocator.real and os.environ.get("LD_PRELOAD", "") not in ("", *preloads):
            raise InputError(f"LD_PRELOAD is set, but -a {spec} times {spec} and no other allocator; unset it")
        if native and not allocator.real:
            raise InputError(f"{native.title} calls free(), so it cannot run on {spec}; use -a malloc or -a mimalloc")
    return specs


def _require_few(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"this makes at least {cells:,} cells, over the limit of {MAX_CELLS:,}; split it into several runs"
        )


def _require_known(vary: Vary, keys: list[Mapping[str, object]]) -> None:
    known = dict.fromkeys(itertools.chain(*keys))
    if "capacity" in vary.keys() - known or (vary and not known):
        raise InputError("no strategy here has a capacity; add -s deque, or vary another key, as in --vary n=1K..1M")
    for key in (key for key in vary if key not in known):
        raise unknown("key to vary", key, known)


def _require_used(kind: Kind, suite: Suite, cases: list[Case]) -> None:
    """Nothing that the user asked for may be dropped in silence."""
    varied = {key for case in cases for keys in (case.varied, *(cell.varied for cell in case.cells)) for key in keys}
    for grid in suite.grids():
        for key in (key for key in vary_of(kind, grid) if key not in varied):
            raise InputError(f"{key} cannot vary, since every spec that has it sets it; leave {key}= out of one")
        if (grid.prepare or grid.input or grid.directory or grid.copy_project) and not any(c.setup for c in cases):
            raise InputError("prepare, input, directory and copy-project are for commands; give one with --command")


def _require_distinct(kind: str, keys: list[tuple[str, ...]]) -> None:
    for key, times in Counter(keys).items():
        if times > 1:
            raise InputError(f"the {kind} {key[0]!r} is given twice; keep one, or tell them apart with label=")
