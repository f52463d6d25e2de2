"""What a history keeps of one run. A change to these models is a change of format: see docs/nightly.md."""

import math
from collections import defaultdict
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import AwareDatetime, Field, PositiveFloat

from dropbench.results.difference import conditions
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.records import Record
from dropbench.results.statistics import MIN_WORKERS

HISTORY_FORMAT = 1
SMALL_OBJECTS = 100_000  # A few megabytes, which need little of a shared cache.
QUIET_SHARE, LEAST_QUIET = 0.25, 10  # Of the workers.
STRETCHES = 5
TRIMMED = 0.2  # Of the workers, at either end: a few always have bad luck in memory layout.

Logs = NDArray[np.float64]  # Each worker's fastest time, as a logarithm, in the order that they ran.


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
    for worker, sound in run.sound_samples():
        for place, samples in sound.items():
            fastest[place][worker.index] = math.log(min(samples["elapsed_ns"]))
    cases = []
    for number, (*own, control) in enumerate(Outcomes(run).by_case):
        case, check = plan.cases[number], run.checks[number]
        objects = check.shape.get("objects", math.inf)
        cases.append(
            NightCase(
                workload=case.workload,
                allocator=case.allocator,
                measure=case.measure,
                host=check.host.name,
                conditions=conditions(case, check, plan.settings),
                code_hash=check.code_hash,
                control_ns=_stored(control.elapsed_ns),
                cells=[_cell(each, fastest[each.place], fastest[control.place], objects) for each in own],
            )
        )
    facts = plan.model_dump(include={"command", "commit", "dirty"})
    return Night(run=name, added=added, noise_band=plan.noise_band(plan.cases[0]), cases=cases, **facts)


def _cell(outcome: Outcome, own: dict[int, float], control: dict[int, float], objects: float) -> NightCell:
    workers = sorted(own.keys() & control.keys())
    judge = _at_quietest if objects <= SMALL_OBJECTS else _all_night
    mean, error = judge(np.array([own[each] for each in workers]), np.array([control[each] for each in workers]))
    return NightCell(
        strategy=outcome.cell.title,
        status=outcome.status,
        elapsed_ns=_stored(outcome.elapsed_ns),
        objects=outcome.counts.get("objects"),
        ratio=_stored(math.exp(mean)),
        error=_stored(error),
        workers=len(workers),
    )


def _at_quietest(own: Logs, control: Logs) -> tuple[float, float]:
    """For a small heap. A neighbour on the same core slows some loops far more than it slows the control.

    Both times choose the workers, so that neither is favoured.
    """
    quietest = np.argsort(own + control)[: max(LEAST_QUIET, int(QUIET_SHARE * len(own)))]
    return trimmed_mean((own - control)[quietest])


def _all_night(own: Logs, control: Logs) -> tuple[float, float]:
    """For a large heap, or a program, whose ratio follows its share of a cache that neighbours use too.

    Its fastest moments are rare luck. And that share drifts for minutes, so a night is known
    no better than its stretches agree.
    """
    mean, error = trimmed_mean(own - control)
    if len(own) < STRETCHES * MIN_WORKERS:
        return mean, error
    stretches = [trimmed_mean(each)[0] for each in np.array_split(own - control, STRETCHES)]
    return mean, max(error, float(np.std(stretches, ddof=1)))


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
