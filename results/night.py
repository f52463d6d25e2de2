"""What a history keeps of one run. A change to these models is a change of format: see docs/nightly.md."""

import math
from collections import defaultdict
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AwareDatetime, Field, PositiveFloat

from dropbench.results.difference import conditions
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.records import Record
from dropbench.results.statistics import MIN_WORKERS

HISTORY_FORMAT = 1
QUIET_SHARE, LEAST_QUIET = 0.25, 10  # Of the workers, whose word counts.
TRIMMED = 0.2  # Of those, at either end: a few always have bad luck in memory layout.


class NightCell(Record):
    strategy: str  # Its title, passes included.
    status: str
    elapsed_ns: PositiveFloat | None = None
    objects: float | None = None
    ratio: PositiveFloat | None = None  # Its time over the control's.
    error: float | None = Field(None, ge=0, le=100)  # The standard error of that ratio's logarithm.
    workers: int = 0


class NightCase(Record):
    workload: str
    allocator: str
    measure: str
    host: str
    conditions: dict[str, str]  # Nights on which these agree form a segment.
    code_hash: str
    control_ns: PositiveFloat | None
    cells: list[NightCell]


class Night(Record):
    format: int = HISTORY_FORMAT
    run: str  # The name of its folder under runs/.
    added: AwareDatetime  # Nights are in this order, so that a slow writer cannot change the past.
    command: str
    commit: str | None
    dirty: bool
    noise_band: float = Field(ge=0, lt=1)
    cases: list[NightCase]


def night_of(run: Run, name: str, added: datetime) -> Night:
    """From a run whose cases each end in the control."""
    plan = run.plan
    fastest: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)  # Log times, by place and worker.
    failures = run.failures
    for worker in run.workers:
        for timing in worker.timings:
            if (place := (timing.case, timing.cell)) not in failures:
                fastest[place][worker.index] = math.log(min(timing.samples["elapsed_ns"]))
    cases = []
    for number, (*own, control) in enumerate(Outcomes(run).by_case):
        case, check = plan.cases[number], run.checks[number]
        cases.append(
            NightCase(
                workload=case.workload,
                allocator=case.allocator,
                measure=case.measure,
                host=check.host.name,
                conditions=conditions(case, check, plan.settings),
                code_hash=check.code_hash,
                control_ns=_stored(control.elapsed_ns),
                cells=[_cell(each, fastest[each.place], fastest[control.place]) for each in own],
            )
        )
    facts = plan.model_dump(include={"command", "commit", "dirty"})
    return Night(run=name, added=added, noise_band=plan.settings.noise_band, cases=cases, **facts)


def _cell(outcome: Outcome, own: dict[int, float], control: dict[int, float]) -> NightCell:
    """Judged on the night's quietest moments.

    A neighbour on the same physical core slows some loops far more than it slows the control, so a
    typical ratio would follow the host's load. Both times choose the workers, so that neither is favoured.
    """
    workers = sorted(own.keys() & control.keys(), key=lambda worker: own[worker] + control[worker])
    quietest = workers[: max(LEAST_QUIET, int(QUIET_SHARE * len(workers)))]
    mean, error = trimmed_mean([own[worker] - control[worker] for worker in quietest])
    return NightCell(
        strategy=outcome.cell.title,
        status=outcome.status,
        elapsed_ns=_stored(outcome.elapsed_ns),
        objects=outcome.counts.get("objects"),
        ratio=_stored(math.exp(mean)),
        error=_stored(error),
        workers=len(workers),
    )


def trimmed_mean(values: ArrayLike) -> tuple[float, float]:
    """With Tukey and McLaughlin's standard error. Either is NaN where there are too few values."""
    ordered = np.sort(values)
    size, cut = len(ordered), int(TRIMMED * len(ordered))
    if size < MIN_WORKERS:
        return float(ordered.mean()) if size else math.nan, math.nan
    kept = ordered[cut : size - cut]
    squares = np.clip(ordered, kept[0], kept[-1]).var() * size
    return float(kept.mean()), math.sqrt(squares / (len(kept) * (len(kept) - 1)))


def _stored(value: float) -> float | None:
    return None if math.isnan(value) else float(f"{value:.6g}")
