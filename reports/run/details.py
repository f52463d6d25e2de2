"""The foot of a run's page: the counts that explain its result, and where it came from."""

import math
from collections.abc import Callable, Iterable, Iterator

from dropbench.reports import provenance, words
from dropbench.reports.document import Column, Group, Link, Row, Section, Table, Term
from dropbench.reports.run import names
from dropbench.results.folder import PLAN, SAMPLES, Run
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.records import OWN_ALLOCATOR, Host

PHASES = {
    "build_ns": Column("Build", "Allocating the objects and filling them in."),
    "walk_ns": Column("Walk", "Visiting each object once."),
    "drop_ns": Column("Drop", "Freeing them."),
    "startup_ns": Column("Start-up", "Building the program's constants, which is not part of its time."),
}
COUNTS = {
    "objects": Column("Freed", "Objects that were freed."),
    "calls": Column("Calls", "Entries to the loop. Each starts a cascade: an object and all that dies with it."),
    "decrements": Column("Decrements", "References that were given up."),
    "atomic_decrements": Column("Atomic decrements", "Those on objects that threads share, which cost more."),
    "pushes": Column("Pushes", "Dead objects that were put on the linked list, to be freed later."),
    "overflows": Column("Overflows", "Dead objects that found the ring, the loop's small queue, full."),
    "prefetches": Column("Prefetches", "Requests to bring an object into the cache before it is needed."),
    "peak_ring": Column("Peak ring", "The most entries in the ring at one time."),
    "allocations": Column("Allocations", "Objects made on the heap."),
    "stack_objects": Column("Stack objects", "Objects made in a function's frame instead."),
    "increments": Column("Increments", "Times that a reference count was raised."),
    "leaked": Column("Leaked", "Objects that were never freed."),
    "startup_allocations": Column("Start-up allocations", "Objects made while building the program's constants."),
    "startup_bytes": Column("Start-up bytes", "The most bytes that those held."),
    "static_bytes": Column("Static bytes", "The size of the constants that were built while compiling."),
}
SHAPES = {
    "objects": Column("Objects", "All that the heap holds."),
    "edges": Column("Edges", "References from one object to another."),
    "roots": Column("Roots", "The references from outside that are dropped."),
    "freed": Column("Freed", "Objects that die as a result."),
    "survivors": Column("Survivors", "Objects that do not."),
    "leaked": Column("Leaked", "Survivors that only a cycle keeps alive."),
    "shared": Column("Shared", "Objects with more than one reference."),
    "atomic": Column("Atomic", "Objects that threads share, whose counts need atomic operations."),
    "persistent": Column("Persistent", "Objects that are never counted or freed."),
    "widest": Column("Widest", "The most fields in one object."),
    "functions": Column("Functions", "Those that a program defines."),
    "statements": Column("Statements", "In those functions, before any pass."),
    "bytes": Column("Bytes", "The size of all the objects."),
}
FILES = {
    "summary.csv": "A row for each strategy on each workload, unrounded. Its ratio of 0.95 is a change of -5% here.",
    "suite.json": "The samples as a pyperf suite.",
    PLAN: "All that was asked for, with every setting.",
}
_IN_THE_MAIN_TABLE = ("instructions", "peak_bytes")


def _columns(known: dict[str, Column], present: Iterable[str]) -> dict[str, Column]:
    """A name that is not known here is shown as it was stored."""
    return {name: known.get(name, Column(words.capitalized(name.replace("_", " ")))) for name in present}


def _by_cell(outcomes: Outcomes, columns: dict[str, Column], shown: Callable[[Outcome, str], str]) -> Table:
    groups = []
    for own in names.real_first(outcomes):
        rows = (Row([each.cell.title, *(shown(each, name) for name in columns)]) for each in own)
        groups.append(names.group(outcomes, own, [row for row in rows if any(row.cells[1:])]))
    return Table([Column("Strategy", is_number=False), *columns.values()], groups).without_empty_columns()


def phases(outcomes: Outcomes) -> Section:
    def shown(outcome: Outcome, name: str) -> str:
        time_ns = outcome.phases.get(name, math.nan)
        return words.duration(outcome.per_object(time_ns) if outcome.is_per_object else time_ns)

    columns = _columns(PHASES, (name for each in outcomes.all for name in each.phases))
    how = "The time in each phase: for each object on a heap, and in all for a program."
    return Section("Phases", how, table=_by_cell(outcomes, columns, shown), is_folded=True)


def counts(outcomes: Outcomes) -> Section:
    def shown(outcome: Outcome, name: str) -> str:
        return "" if outcome.cell.role == "control" else words.count(outcome.counts.get(name, math.nan))

    present = (name for each in outcomes.all for name, value in each.counts.items() if value)
    columns = _columns(COUNTS, (name for name in present if name not in _IN_THE_MAIN_TABLE))
    how = "Events in one sample, counted exactly in a run that was not timed."
    return Section("What each strategy did", how, table=_by_cell(outcomes, columns, shown), is_folded=True)


def shapes(outcomes: Outcomes) -> Section:
    checks = outcomes.run.checks
    firsts = [own[0] for own in names.real_first(outcomes) if own[0].place[0] in checks]
    held = {names.heading(first): shape for first in firsts if (shape := checks[first.place[0]].shape)}
    columns = _columns(SHAPES, (name for shape in held.values() for name, value in shape.items() if value))
    rows = [
        Row([title, *(words.count(shape.get(name, math.nan)) for name in columns)]) for title, shape in held.items()
    ]
    table = Table([Column("Workload", is_number=False), *columns.values()], [Group(rows)] if columns else [])
    return Section("What each workload holds", table=table, is_folded=True)


def _hosts(run: Run) -> list[Host]:
    return [worker.host for worker in run.workers] or [run.plan.host]


def machines(*runs: Run) -> str:
    return "; ".join(dict.fromkeys(provenance.machine(host) for run in runs for host in _hosts(run)))


def facts(outcomes: Outcomes) -> Iterator[Term]:
    run, plan = outcomes.run, outcomes.run.plan
    if plan.commit:
        yield Term("Commit", words.commit(plan.commit, plan.dirty))
    yield Term("Method", " ".join(_method(outcomes)))
    for software in dict.fromkeys(f"On {h.name}: {provenance.tools(h)}, kernels {h.code_hash}" for h in _hosts(run)):
        yield Term("Software", software)
    yield provenance.MARKDOWN
    yield from provenance.files_in(run.folder, FILES)
    if files := sorted(path.name for path in (run.folder / SAMPLES).glob("*.json")):
        lead = f"Every sample and check, in {words.plural(len(files), 'file')}. The last is "
        yield Term(f"{SAMPLES}/", (lead, Link(files[-1], f"{SAMPLES}/{files[-1]}"), "."))


def _method(outcomes: Outcomes) -> Iterator[str]:
    plan, settings = outcomes.run.plan, outcomes.run.plan.settings
    if workers := sorted({each.workers for each in outcomes.all if each.has_time}):
        least = f"{workers[0]} to " if len(workers) > 1 else ""
        yield f"Each row was timed by {least}{words.plural(workers[-1], 'worker')}."
    yield "A worker is a fresh process, and counts as one observation."
    if settings.runner == "paired":
        yield "It times a row beside its baseline, so that the machine's drift falls on both alike."
    if allocators := list(dict.fromkeys(c.allocator for c in plan.cases if c.allocator != OWN_ALLOCATOR)):
        yield f"The allocator was {words.joined(allocators, 'or')}."
    if any(each.is_per_object for each in outcomes.all):
        yield f"Heaps were timed with a {settings.cache} cache, on {'huge' if settings.huge_pages else 'small'} pages."
    yield f"The order and the placement of code had seed {settings.seed}."
