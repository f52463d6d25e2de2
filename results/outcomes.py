"""A run's summary as typed rows, for code that reasons about cells one by one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from dropbench.results.folder import Run
from dropbench.results.records import OK, Case, Cell
from dropbench.results.statistics import Estimate, estimate
from dropbench.results.summary import NOT_MEASURED, case_titles, comparisons, per_worker, summarize

HEAP_MEASURES = ("drop", "churn")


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
        self.by_case: list[list[Outcome]] = [[] for _ in run.plan.cases]
        phases = dict.fromkeys(name for worker in run.workers for t in worker.timings for name in t.samples)
        phases.pop("elapsed_ns", None)
        for row in summarize(run).to_dict("records"):
            number, index = row["case"], row["cell"]
            case, check = run.plan.cases[number], run.checks.get(number)
            outcome = Outcome(
                place=(number, index),
                case=case,
                cell=case.cells[index],
                case_title=self.titles[number],
                status=row["status"],
                detail=row["detail"],
                verdict=row["verdict"],
                estimate=Estimate(row["ratio"], row["ratio_low"], row["ratio_high"]),
                elapsed_ns=row["elapsed_ns"],
                phases={name: row[name] for name in phases if not math.isnan(row.get(name, math.nan))},
                counts=check.counts.get(index, {}) if check and row["status"] == OK else {},
                host=row["host"],
            )
            self.by_case[number].append(outcome)
        self.all = [outcome for outcomes in self.by_case for outcome in outcomes]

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
