"""Runs with chosen times and seeded noise, for testing what is said about runs without timing anything."""

import itertools
import struct
import zlib
from datetime import UTC, datetime, timedelta

import numpy as np

from dropbench.harness.regression.pairing import as_earlier, paired
from dropbench.results.folder import Run, write_batch, write_plan
from dropbench.results.history.folder import add_night, next_night
from dropbench.results.history.night import FIRST_NIGHT, key_of
from dropbench.results.records import Batch, Case, Cell, Check, Failure, Host, Plan, Settings, Timing, Worker

HOST = Host(name="alpha", cpu="Chip 1", system="Linux", versions={"numba": "1"}, variables={}, code_hash="k")
OBJECTS = 1000
_STARTS = (datetime(2026, 3, 1, tzinfo=UTC) + timedelta(minutes=n) for n in itertools.count())


def _facts(title):
    """A title like `deque:capacity=8` stands for a point of a sweep."""
    series, _, keys = title.partition(":")
    pairs = [pair.split("=") for pair in keys.split(",") if "=" in pair]
    varied = {key: int(value) if value.isdigit() else value for key, value in pairs}
    return {"spec": title, "series": series, "varied": varied, "definition": {"name": series, **dict(pairs)}}


def _code(time, edition):
    """Invented code holds its own time, so equal times of one edition are the same code."""
    return struct.pack(">fI", 0 if isinstance(time, str) else time, zlib.crc32(edition.encode())).hex()


def _case(title, strategies, measure, definition):
    cells = []
    for index, strategy in enumerate(strategies):
        role = "control" if strategy == "control" else "candidate" if index else "baseline"
        role = "bound" if index and strategy == "floor" else role
        name, _, passes = strategy.partition(" + ")
        cells.append(Cell(strategy=name, passes=passes, role=role, **_facts(name)))
    facts = _facts(title)
    facts["definition"] |= definition
    return Case(workload=title, allocator="flat", measure=measure, cells=cells, **facts)


def timed(times, stage="main", workers=6, noise=0.002, seed=0, host=HOST, phases=()):
    """Workers for `{(case, cell): ns per object}`."""
    random = np.random.default_rng([seed, stage == "main"])

    def samples(time):
        elapsed = OBJECTS * time * np.exp(random.normal(0, noise) + random.normal(0, noise / 2, 3))
        return {"elapsed_ns": elapsed.tolist(), **{name: (elapsed / len(phases)).tolist() for name in phases}}

    return [
        Worker(
            index=index,
            stage=stage,
            host=host,
            timings=[Timing(case=case, cell=cell, samples=samples(time)) for (case, cell), time in times.items()],
        )
        for index in range(workers)
    ]


def invented(
    times,
    *,
    folder=None,
    kind="run",
    measure="drop",
    counts=None,
    code="a",
    fingerprint="f",
    definition=None,
    commit=None,
    settings=None,
    **timing,
):
    """From `{workload: {strategy: ns per object}}`. Text for a time is the status of a failure."""
    host = timing.get("host", HOST)
    plan = Plan(
        kind=kind,
        created=next(_STARTS),
        command="dropbench invented",
        commit=commit,
        dirty=False,
        host=host,
        settings=Settings(**{"workers": timing.get("workers", 6), **(settings or {})}),
        cases=[_case(title, own, measure, definition or {}) for title, own in times.items()],
    )
    checks, sound = {}, {}
    for case, own in enumerate(times.values()):
        failed = {cell: time for cell, time in enumerate(own.values()) if isinstance(time, str)}
        sound |= {(case, cell): time for cell, time in enumerate(own.values()) if cell not in failed}
        checks[case] = Check(
            case=case,
            host=host,
            fingerprint=fingerprint,
            code_hash=code,
            codes={cell: _code(time, code) for cell, time in enumerate(own.values())},
            shape={"objects": OBJECTS},
            counts={cell: counts(title) if counts else {"objects": OBJECTS} for cell, title in enumerate(own)},
            failures=[Failure(case=case, cell=cell, status=text, detail="it broke") for cell, text in failed.items()],
            sample_s={},
            timed_s={},
        )
    run = Run(folder, plan, checks, timed(sound, **timing))
    if folder:
        folder.mkdir(exist_ok=True)
        write_plan(folder, plan)
        write_batch(folder, "all", Batch(checks=list(checks.values()), workers=run.workers))
    return run


def invented_night(history, times, *, machine=1, added=None, reference_fails=False, workers=6, noise=0.002, **options):
    """Add a night to a history, paired with its references as a real one is. Gives the longer history."""
    alone, references = invented(times, kind="nightly", workers=workers, **options), history.references()

    def earlier_of(case, cell):
        reference = references.get(key_of(case, cell.title))
        return as_earlier(cell, "reference", kept=reference.code) if reference else FIRST_NIGHT

    plan, checks, sound = paired(alone.plan, "the reference", earlier_of), {}, {}
    for number, (case, own) in enumerate(zip(plan.cases, times.values(), strict=True)):
        codes, failures = {}, []
        for index, cell in enumerate(case.cells):
            time = struct.unpack(">fI", bytes.fromhex(cell.kept))[0] if cell.kept else own[cell.title]
            codes[index] = cell.kept or _code(time, options.get("code", "a"))
            if isinstance(time, str) or (cell.kept and reference_fails):
                status = "crash" if cell.kept else time
                failures.append(Failure(case=number, cell=index, status=status, detail="it broke"))
            else:
                sound[number, index] = time * machine
        counts = {index: {"objects": OBJECTS} for index in codes}
        checks[number] = alone.checks[number].model_copy(
            update={"codes": codes, "failures": failures, "counts": counts}
        )
    run = Run(None, plan, checks, timed(sound, workers=workers, noise=noise, seed=len(history.nights)))
    night = next_night(history, run)
    return add_night(history, night.model_copy(update={"added": added or night.added}))


def capacity_sweep(curves, **options):
    """From `{workload: [ratio at capacity 1, 2, 4, ...]}`."""
    times = {
        title: {"dfs": 1, **{f"deque:capacity={1 << step}": ratio for step, ratio in enumerate(ratios)}}
        for title, ratios in curves.items()
    }
    return invented(times, kind="sweep", counts=lambda _: {"objects": OBJECTS, "overflows": 250}, **options)
