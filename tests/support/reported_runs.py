"""Invented runs of the kinds that only reports tell apart, and ways to read what is said of them."""

from dataclasses import replace
from pathlib import Path

from invented_runs import invented

from dropbench.reports.document import plain
from dropbench.reports.pages import page_of
from dropbench.results.records import CommandFacts, Setup

HOSTILE = "<img src=x onerror=a()>$_$木"
LONG = "/a/very/long/path" * 20
TURNS = CommandFacts(
    turns=True,
    slice_s=0.05,
    pinned=True,
    clock="cpu",
    repeats=1,
    reason="The runs took turns on one core, and were judged on CPU time.",
    compared=["stdout", "stderr"],
    endings={0: ""},
    files=[],
)


def changed(record, **fields):
    return record.model_copy(update=fields)


def with_cases(run, change):
    return replace(run, plan=changed(run.plan, cases=[change(case) for case in run.plan.cases]))


def of_commands(times, facts=TURNS, memory=None, are_cells=False, **options):
    """Workloads whose titles have a space are commands. `memory` gives a cell's peak over the usual one."""

    def as_command(case):
        cells = [changed(cell, command=cell.strategy) for cell in case.cells] if are_cells else case.cells
        fields = {"origin": "command", "measure": "command", "allocator": "own", "setup": Setup(folder=".")}
        return changed(case, cells=cells, **fields) if " " in case.workload else case

    def with_readings(timing):
        cell = run.plan.cases[timing.case].cells[timing.cell]
        elapsed = [1e6 * value for value in timing.samples["elapsed_ns"]]
        peak = [2**28 * (memory or {}).get(cell.title, 1)] * len(elapsed)
        samples = {"elapsed_ns": elapsed, "cpu_ns": elapsed, "wall_ns": [1.1 * each for each in elapsed]}
        return changed(timing, samples=samples | {"peak_rss_bytes": peak}) if timing.case in commands else timing

    run = with_cases(invented(times, **options), as_command)
    commands = {number for number, case in enumerate(run.plan.cases) if case.is_command}
    checks = {number: changed(run.checks[number], command=facts, counts={}, shape={}) for number in commands}
    workers = [changed(worker, timings=list(map(with_readings, worker.timings))) for worker in run.workers]
    return replace(run, checks=run.checks | checks, workers=workers)


def against_main(ratios, same_code=(), **options):
    """From `{workload: {strategy: its time over its earlier self's}}`."""

    def paired(case):
        cells = [
            changed(cell, baseline=index - 1) if index % 2 else changed(cell, role="baseline", revision="a1b2c3d")
            for index, cell in enumerate(case.cells)
        ]
        return changed(case, cells=cells)

    times = {
        title: {
            name: time for strategy, ratio in own.items() for name, time in ((f"{strategy}@main", 1), (strategy, ratio))
        }
        for title, own in ratios.items()
    }
    run = with_cases(invented(times, **options), paired)
    checks = {}
    for number, own in enumerate(times.values()):
        codes = {cell: "0" if name.partition("@")[0] in same_code else f"{cell + 1:x}" for cell, name in enumerate(own)}
        checks[number] = changed(run.checks[number], codes=codes)
    return replace(run, plan=changed(run.plan, against="main (a1b2c3d)"), checks=checks)


def page(run):
    return page_of(replace(run, folder=Path("nowhere")))


def answer(run):
    return page(run).answer


def said(answer):
    return " ".join(map(plain, [answer.headline, *answer.further]))


def notes(answer):
    return " ".join(plain(note.text) for note in answer.notes)


def rows(table):
    """By group and first cell, each row's cells by column."""
    return {
        (group.title, plain(row.cells[0])): {
            column.title: plain(cell) for column, cell in zip(table.columns, row.cells, strict=True)
        }
        for group in table.groups
        for row in group.rows
    }
