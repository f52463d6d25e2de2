"""Runs whose true ratios are known, scheduled and judged by the code that schedules and judges real ones."""

import itertools
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropbench.results.evidence import Evidence
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.records import Case, Cell, Check, Host, Plan, Settings, Timing, Worker

HOST = Host(name="simulated", cpu="", system="", versions={}, variables={}, code_hash="")

# For a case, the factors by which one worker's samples miss the true times: a row per cell, a column per round.
Noise = Callable[[int], NDArray[np.float64]]


def checked_run(cells: Sequence[int], **settings: Any) -> Run:
    """A run that has yet to be timed, with this many cells in each case."""
    blank: dict[str, Any] = {"spec": "", "definition": {}, "series": ""}
    cases = [
        Case(
            workload=str(number),
            allocator="flat",
            measure="drop",
            cells=[Cell(strategy=str(n), role="candidate" if n else "baseline", **blank) for n in range(count)],
            **blank,
        )
        for number, count in enumerate(cells)
    ]
    facts: dict[str, Any] = {"created": datetime.now(UTC), "command": "", "commit": None, "dirty": False}
    plan = Plan(kind="run", host=HOST, settings=Settings(**settings), cases=cases, **facts)
    empty: dict[str, Any] = {"shape": {}, "counts": {}, "failures": [], "sample_s": {}, "timed_s": {}}
    checks = {case: Check(case=case, host=HOST, fingerprint="", code_hash="", **empty) for case in range(len(cases))}
    return Run(Path(), plan, checks, [])


def simulated_run(times: Sequence[Sequence[float]], noise: Noise, case_s: float = 0.3, **settings: Any) -> Run:
    """`times` are the true ones, by case and cell. A worker spends `case_s` on each case that it times."""
    run = checked_run([len(own) for own in times], **settings)
    evidence = Evidence(run)
    for index, cells in zip(itertools.count(), iter(evidence.next_cells, {})):
        timings = []
        for case, own in cells.items():
            factors = noise(case)
            timings += [
                Timing(case=case, cell=cell, samples={"elapsed_ns": (times[case][cell] * factors[cell]).tolist()})
                for cell in own
            ]
        run.workers.append(Worker(index=index, host=HOST, spent_s=case_s * len(cells), timings=timings))
        evidence.add(run.workers[-1])
    return run


def comparisons(run: Run) -> list[Outcome]:
    return [outcome for outcome in Outcomes(run).all if outcome.baseline]


def normal_noise(random: np.random.Generator, cells: int, deviation: float) -> Noise:
    """One round to a worker, whose paired log ratios have this standard deviation."""
    return lambda _: random.lognormal(0, deviation / 2**0.5, (cells, 1))
