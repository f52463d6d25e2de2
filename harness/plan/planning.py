"""From a suite to a plan: every case and cell spelt out, and all that is wrong with them found before any work."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from dropbench.errors import InputError, unknown
from dropbench.harness.benches.subjects import subject_class, subject_of
from dropbench.harness.host import require_support
from dropbench.harness.plan import provenance
from dropbench.harness.plan.keys import Group
from dropbench.harness.plan.suite import Suite
from dropbench.kernels.catalog import strategies as catalog
from dropbench.kernels.catalog.allocators import ALLOCATORS, allocator_of
from dropbench.results.records import Case, Cell, Kind, Plan, Settings
from dropbench.workloads.graphs.catalog import GENERATORS
from dropbench.workloads.programs.catalog import shipped_name
from dropbench.workloads.spec import Key, Spec, whole, written_whole

MAX_CELLS = 10_000
DEFAULT_STRATEGIES = ["dfs", "deque"]
DEFAULT_CAPACITIES = "1..1024"
STOCK_PYPERF_PROCESSES = 20

Vary = Mapping[str, list[str]]


class _Point(NamedTuple):
    """A spec at one point of a sweep."""

    spec: Spec
    series: str
    varied: dict[str, Any]
    definition: dict[str, str]


def make_plan(kind: Kind, given: Suite, *, command: str, distributed: bool = False) -> Plan:
    suite = given if given.grids() else Suite.read("sweep" if kind == "sweep" else "default").overridden_by(given)
    stock = {"workers": STOCK_PYPERF_PROCESSES} if suite.settings.get("runner") == "pyperf" else {}
    settings = Settings.model_validate(stock | suite.settings)
    if settings.runner == "pyperf" and (kind == "nightly" or distributed):
        raise InputError("--runner pyperf gives no verdicts and runs on this host only; leave it out")
    require_support(settings)
    cases = [case for grid in suite.grids() for case in _cases(kind, grid, suite.homes)]
    _require_few(sum(len(case.cells) for case in cases))
    _require_varied(kind, suite, cases)
    _require_distinct("workload", [(case.workload, case.allocator, case.measure) for case in cases])
    for case in cases:
        subject_of(case, settings)
    commit, dirty = provenance.commit()
    return Plan(
        kind=kind,
        created=datetime.now(UTC),
        command=command,
        commit=commit,
        dirty=dirty,
        host=provenance.this_host(),
        distributed=distributed,
        settings=settings,
        cases=cases,
    )


def _cases(kind: Kind, grid: Group, homes: Mapping[str, Path]) -> Iterator[Case]:
    vary = _vary(kind, grid)
    workloads = [_located(text, homes) for text in grid.workloads]
    strategies = [_located(text, homes) for text in grid.strategies or DEFAULT_STRATEGIES]
    if kind == "sweep":
        strategies = [Spec("dfs"), *(spec for spec in strategies if spec.title.lower() != "dfs")]
    contenders = [spec for spec in strategies if catalog.find(spec).frees]
    has_control = kind == "nightly" or contenders != strategies
    if not (strategies := contenders):
        raise InputError("the control is only a yardstick; name a strategy beside it with -s")
    workload_keys = [subject_class(spec).keys(spec) for spec in workloads]
    strategy_keys = [catalog.find(spec).keys for spec in strategies]
    known = dict.fromkeys(itertools.chain(*workload_keys, *strategy_keys))
    for key in (key for key in vary if key not in known):
        if key == "capacity":
            raise InputError(
                "no strategy here has a capacity; add -s deque, or vary another key, as in --vary n=1K..1M"
            )
        raise unknown("key to vary", key, known)
    _require_few(math.prod(map(len, vary.values())))
    loops = [point for pair in zip(strategies, strategy_keys, strict=True) for point in _points(*pair, vary)]
    _require_distinct("strategy", [(point.spec.title,) for point in loops])
    if grid.passes and not any(subject_class(spec).takes_passes for spec in workloads):
        raise InputError("passes apply to programs, and no workload here is one; give an .ir file with -w")
    allocators = _allocators(grid.allocators, strategies)
    _require_few(len(workloads) * len(loops))

    for spec, keys in zip(workloads, workload_keys, strict=True):
        subject = subject_class(spec)
        cells = subject.cells([_cell(loop) for loop in loops], grid.passes)
        cells[0] = cells[0].model_copy(update={"role": "baseline"})
        if has_control:
            (control,) = _points(Spec("control"), {}, {})
            cells.append(_cell(control).model_copy(update={"role": "control"}))
        measures = dict.fromkeys(text.lower() for text in grid.measures) or subject.measures[:1]
        for point, allocator, measure in itertools.product(_points(spec, keys, vary), allocators, measures):
            if measure not in subject.measures:
                raise unknown(f"measure for {spec.title}", measure, subject.measures)
            yield Case(workload=point.spec.title, allocator=allocator, measure=measure, cells=cells, **_facts(point))


def _cell(point: _Point) -> Cell:
    return Cell(strategy=point.spec.title, **_facts(point))


def _facts(point: _Point) -> dict[str, Any]:
    return {"spec": str(point.spec), "series": point.series, "varied": point.varied, "definition": point.definition}


def _located(text: str, homes: Mapping[str, Path]) -> Spec:
    """A file's path is made absolute, so that workers find it and a run can be resumed from any folder."""
    spec = Spec.parse(text)
    path = homes.get(text, Path()) / spec.path
    named = spec.name.lower() in (*GENERATORS, *catalog.STRATEGIES) or shipped_name(spec.name)
    return spec if named or not path.exists() else replace(spec, name=str(path.absolute()), written=spec.name)


def _points(spec: Spec, keys: Mapping[str, Key], vary: Vary) -> Iterator[_Point]:
    """The spec at each combination of the varied keys that it has. A key that it sets itself stays as set."""
    own = [key for key in vary if key in keys and key not in spec.values]
    for texts in itertools.product(*(vary[key] for key in own)):
        point = spec
        for key, text in zip(own, texts, strict=True):
            point = point.with_value(key, text)
        values = point.resolve(keys)
        definition = {"name": "file" if spec.written else spec.name.lower()}
        definition |= {key: str(value) for key, value in values.items()}
        yield _Point(point, spec.title, {key: values[key] for key in own}, definition)


def _vary(kind: Kind, grid: Group) -> Vary:
    given = grid.vary or ({"capacity": [DEFAULT_CAPACITIES]} if kind == "sweep" else {})
    return {key.strip().lower(): _values(key, texts) for key, texts in given.items()}


def _values(key: str, texts: list[str]) -> list[str]:
    """Lists are written with commas. `LOW..HIGH` doubles from one to the other."""
    values = []
    for text in (part.strip() for each in texts for part in each.split(",")):
        if ".." not in text:
            values.append(text)
            continue
        try:
            low, high = map(whole(1, 1 << 62), text.split("..", 1))
        except ValueError as error:
            raise InputError(f"bad range {text!r} for {key}: {error}") from None
        if low > high:
            raise InputError(f"bad range {text!r} for {key}: put the lower end first")
        values += [written_whole(value) for value in (*(low << step for step in range(63) if low << step < high), high)]
    if not values or not all(values):
        raise InputError(f"an empty value is given for {key}; write it like {key}=8,24,32 or {key}=1..1024")
    return list(dict.fromkeys(values))


def _allocators(texts: list[str], strategies: list[Spec]) -> list[str]:
    foreign = next((spec for spec in strategies if catalog.find(spec).source is None), None)
    if not texts:
        return ["flat" if foreign is None else "mimalloc" if allocator_of("mimalloc").installed else "malloc"]
    names = list(dict.fromkeys(part.strip().lower() for text in texts for part in text.split(",")))
    for name in names:
        if name not in ALLOCATORS:
            raise InputError(f"unknown allocator {name!r}; choose from {', '.join(ALLOCATORS)}")
        preloads = allocator_of(name).preloads()
        if allocator_of(name).real and os.environ.get("LD_PRELOAD", "") not in ("", *preloads):
            raise InputError(f"LD_PRELOAD is set, but -a {name} times {name} and no other allocator; unset it")
        if foreign and not allocator_of(name).real:
            raise InputError(f"{foreign.title} calls free(), so it cannot run on {name}; use -a malloc or -a mimalloc")
    return names


def _require_few(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"this makes at least {cells:,} cells, over the limit of {MAX_CELLS:,}; split it into several runs"
        )


def _require_varied(kind: Kind, suite: Suite, cases: list[Case]) -> None:
    varied = {key for case in cases for keys in (case.varied, *(cell.varied for cell in case.cells)) for key in keys}
    for key in (key for grid in suite.grids() for key in _vary(kind, grid) if key not in varied):
        raise InputError(f"{key} cannot vary, since every spec that has it sets it; leave {key}= out of one")


def _require_distinct(kind: str, keys: list[tuple[str, ...]]) -> None:
    for key, times in Counter(keys).items():
        if times > 1:
            raise InputError(f"the {kind} {key[0]!r} is given twice; tell them apart with label=")
