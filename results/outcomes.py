"""What became of each cell of a run: its status, its time, its ratio and its verdict."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dropbench.results.folder import Run
from dropbench.results.records import OK, Case, Cell, Plan, Stage
from dropbench.results.statistics import Estimate, estimate, paired_log_ratio

NOT_MEASURED = "not measured"
HEAP_MEASURES = ("drop", "churn")


def case_titles(plan: Plan) -> list[str]:
    """Each case's workload, with its allocator unless all use `flat`, and with churn named."""
    return case_titles_of([(case.workload, case.allocator, case.measure) for case in plan.cases])


def case_titles_of(cases: list[tuple[str, str, str]]) -> list[str]:
    allocators = any(allocator != "flat" for _, allocator, _ in cases)
    titles = []
    for workload, allocator, measure in cases:
        notes = [note for note, shown in ((allocator, allocators), (measure, measure == "churn")) if shown]
        titles.append(f"{workload} ({', '.join(notes)})" if notes else workload)
    return titles


def per_worker(run: Run, stage: Stage = "main", against: dict[int, int] | None = None) -> pd.DataFrame:
    """A row for each worker's timing of each sound cell: `case`, `cell`, `worker`, `host`, the median of
    `elapsed_ns` and of each phase, and `log_ratio`.

    Ratios are to the baseline, or to the cell that `against` names for the case.
    """
    rows = []
    for worker, sound in run.sound_samples(stage):
        for (case, cell), samples in sound.items():
            row: dict[str, Any] = {"case": case, "cell": cell, "worker": worker.index, "host": worker.host.name}
            row |= {name: float(np.median(values)) for name, values in samples.items()}
            reference = sound.get((case, (against or {}).get(case, 0)))
            row["log_ratio"] = math.nan
            if reference and run.plan.settings.runner == "paired":
                row["log_ratio"] = paired_log_ratio(samples["elapsed_ns"], reference["elapsed_ns"])
            rows.append(row)
    return pd.DataFrame(rows, columns=None if rows else ["case", "cell", "worker", "host", "elapsed_ns", "log_ratio"])


def comparisons(plan: Plan) -> int:
    return sum(cell.role == "candidate" for case in plan.cases for cell in case.cells)


def is_bound(cell: Cell) -> bool:
    """`floor` knows its work beforehand, so it shows what is possible and is no contender."""
    return cell.definition["name"] == "floor"


def is_contender(cell: Cell) -> bool:
    return cell.role == "candidate" and not is_bound(cell)


@dataclass(frozen=True)
class Outcome:
    """What became of one cell."""

    place: tuple[int, int]  # The numbers of its case and cell.
    case: Case
    cell: Cell
    case_title: str
    status: str
    detail: str
    verdict: str
    estimate: Estimate
    elapsed_ns: float
    phases: dict[str, float]
    counts: dict[str, int | float]
    host: str
    workers: int

    @property
    def has_time(self) -> bool:
        return self.status == OK

    @property
    def has_failed(self) -> bool:
        """A cell that still waits for its workers has no time either, but has not failed."""
        return self.status not in (OK, NOT_MEASURED)

    @property
    def has_ratio(self) -> bool:
        return not math.isnan(self.estimate.ratio)

    @property
    def has_verdict(self) -> bool:
        return self.verdict in ("faster", "slower", "same")

    @property
    def is_per_object(self) -> bool:
        """Programs are compared whole, since a pass may change how many objects they free."""
        return self.case.measure in HEAP_MEASURES and self.counts.get("objects", 0) > 0

    def per_object(self, amount: float) -> float:
        objects = self.counts.get("objects")
        return amount / objects if objects else math.nan


class Outcomes:
    """Every cell of a run, case by case."""

    def __init__(self, run: Run) -> None:
        self.run, self.band = run, run.plan.settings.noise_band
        self.titles = case_titles(run.plan)
        self._failures, self._family = run.failures, comparisons(run.plan)
        self._timed: dict[tuple[int, int], list[dict[Any, Any]]] = defaultdict(list)
        for record in per_worker(run).to_dict("records"):
            self._timed[record["case"], record["cell"]].append(record)
        self.by_case = [
            [self._outcome(number, index) for index in range(len(case.cells))]
            for number, case in enumerate(run.plan.cases)
        ]
        self.all = [outcome for outcomes in self.by_case for outcome in outcomes]

    def _outcome(self, number: int, index: int) -> Outcome:
        case, check = self.run.plan.cases[number], self.run.checks.get(number)
        cell, workers, failure = case.cells[index], self._timed[number, index], self._failures.get((number, index))
        times = {name: _median(workers, name) for worker in workers[:1] for name in worker if name.endswith("_ns")}
        elapsed_ns = times.pop("elapsed_ns", math.nan)
        log_ratios = [worker["log_ratio"] for worker in workers if not math.isnan(worker["log_ratio"])]
        if workers and cell.role == "baseline":
            found, verdict = Estimate(1, 1, 1), "baseline"
        elif log_ratios:
            found = estimate(log_ratios, self._family)
            verdict = "" if cell.role == "control" else found.verdict(self.band)
        else:  # The baseline failed, or pyperf's runner paired nothing.
            found, verdict = (
                Estimate(elapsed_ns / _median(self._timed[number, 0], "elapsed_ns"), math.nan, math.nan),
                "",
            )
        return Outcome(
            place=(number, index),
            case=case,
            cell=cell,
            case_title=self.titles[number],
            status=failure.status if failure else OK if workers else NOT_MEASURED,
            detail=failure.detail if failure else "",
            verdict=verdict,
            estimate=found,
            elapsed_ns=elapsed_ns,
            phases={name: time_ns for name, time_ns in times.items() if not math.isnan(time_ns)},
            counts=check.counts.get(index, {}) if check and not failure else {},
            host=", ".join(sorted({worker["host"] for worker in workers})),
            workers=len(workers),
        )

    @cached_property
    def log_ratios(self) -> pd.DataFrame:
        """A row per worker of the main stage, and a column per place that has any ratio."""
        return log_ratios_of(per_worker(self.run))

    def geometric_mean(self, outcomes: Iterable[Outcome]) -> Estimate:
        """Each worker's own mean comes first, so that the worker stays the independent unit."""
        rated = [outcome for outcome in outcomes if outcome.has_ratio]
        places = [outcome.place for outcome in rated]
        if rated and all(place in self.log_ratios for place in places):
            return estimate(self.log_ratios[places].dropna().mean(axis="columns"), comparisons(self.run.plan))
        mean = estimate([math.log(outcome.estimate.ratio) for outcome in rated]).ratio
        return Estimate(mean, math.nan, math.nan)


def log_ratios_of(workers: pd.DataFrame) -> pd.DataFrame:
    paired = workers.dropna(subset="log_ratio")
    return paired.pivot(index="worker", columns=["case", "cell"], values="log_ratio")


def _median(workers: list[dict[Any, Any]], name: str) -> float:
    return float(np.median([worker[name] for worker in workers])) if workers else math.nan
