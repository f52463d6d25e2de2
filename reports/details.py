"""The foot of a run's page: the counts that explain its result, and where it came from."""

import math
from collections.abc import Callable, Iterable, Iterator

from dropbench.reports import words
from dropbench.reports.document import Row, Section, Table
from dropbench.reports.notes import headings
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.records import Host


def _column(name: str) -> str:
    return name.removesuffix("_ns").replace("_", " ").replace("startup", "start-up").capitalize()


def _by_cell(outcomes: Outcomes, names: Iterable[str], shown: Callable[[Outcome, str], str]) -> Table:
    names = list(dict.fromkeys(names))
    groups = []
    for title, own in zip(headings(outcomes), outcomes.by_case, strict=True):
        rows = (Row([each.cell.title, *(shown(each, name) for name in names)]) for each in own)
        groups.append((title, [row for row in rows if any(row.cells[1:])]))
    return Table(["Strategy", *map(_column, names)], groups, ends_in_words=False).without_empty_columns()


def phases(outcomes: Outcomes) -> Iterator[Section]:
    def shown(outcome: Outcome, name: str) -> str:
        time_ns = outcome.phases.get(name, math.nan)
        return words.duration(outcome.per_object(time_ns) if outcome.is_per_object else time_ns)

    if names := [name for each in outcomes.all for name in each.phases]:
        how = "Median time in each phase: per object for a heap, and in all for a program."
        if any(case.measure == "churn" for case in outcomes.run.plan.cases):
            how += " A drop's order places the next build's objects, so a loop can win the drop and lose the round."
        yield Section("Phases", how, table=_by_cell(outcomes, names, shown))


def counts(outcomes: Outcomes) -> Iterator[Section]:
    def shown(outcome: Outcome, name: str) -> str:
        return "" if outcome.cell.role == "control" else words.count(outcome.counts.get(name, math.nan))

    if names := [name for each in outcomes.all for name, value in each.counts.items() if value]:
        how = "Events in one sample, counted off the clock. Counts that are zero throughout are left out."
        if "overflows" in names:
            how += " An overflow is a dead object that found the ring full, and went to the list."
        yield Section("Counts", how, table=_by_cell(outcomes, names, shown))


def shapes(outcomes: Outcomes) -> Iterator[Section]:
    checks, titles = outcomes.run.checks, headings(outcomes)
    names = list(dict.fromkeys(name for check in checks.values() for name, value in check.shape.items() if value))
    rows = [
        Row([titles[case], *(words.count(check.shape.get(name, math.nan)) for name in names)])
        for case, check in sorted(checks.items())
        if check.shape
    ]
    if names:
        table = Table(["Workload", *map(_column, names)], [("", rows)], ends_in_words=False)
        yield Section("Workloads", "What each holds before it is dropped or run.", table=table)


def host_facts(host: Host) -> str:
    tools = [f"{name} {version}" for name, version in host.versions.items()]
    settings = [f"{name}={value}" for name, value in host.variables.items()]
    return f"{host.name}: {host.cpu}, {host.system}; {', '.join(tools + settings)}; kernels {host.code_hash}"


def provenance(run: Run) -> list[tuple[str, str]]:
    plan, settings = run.plan, run.plan.settings
    hosts = dict.fromkeys(host_facts(worker.host) for worker in run.workers)
    seeds = sorted({case.definition["seed"] for case in plan.cases if "seed" in case.definition})
    method = (
        f"{settings.runner} runner, {words.plural(len(run.workers), 'worker')}, "
        f"{settings.cache} cache, {'huge' if settings.huge_pages else 'small'} pages, "
        f"noise band {words.percent(plan.noise_band(plan.cases[0]))}"
    )
    return [
        ("Command", plan.command),
        ("Started", f"{plan.created:%Y-%m-%d %H:%M %Z}"),
        ("Commit", words.commit(plan.commit, plan.dirty)),
        *(("Host", facts) for facts in hosts or [host_facts(plan.host)]),
        ("Allocator", ", ".join(dict.fromkeys(case.allocator for case in plan.cases))),
        ("Method", method),
        ("Seeds", f"order of cells {settings.seed}" + (f"; workloads {', '.join(seeds)}" if seeds else "")),
    ]
