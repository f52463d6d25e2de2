"""What became of each cell of a run: its status, its time, its ratio and its verdict."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

import pandas as pd

from dropbench.results.evidence import Evidence
from dropbench.results.folder import Run, Samples
from dropbench.results.records import OK, OWN_ALLOCATOR, Case, Cell, CommandFacts, Place, Plan
from dropbench.results.statistics import NO_ESTIMATE, Estimate, interval, student_quantile

NOT_MEASURED, SAME_CODE = "not measured", "same code"
HEAP_MEASURES = ("drop", "churn")
READINGS = ("cpu_ns", "wall_ns", "peak_rss_bytes", "instructions")  # Of a command. All else in a sample is a phase.


def case_titles(plan: Plan) -> list[str]:
    return case_titles_of([(case.workload, case.allocator, case.measure) for case in plan.cases])


def case_titles_of(cases: list[tuple[str, str, str]]) -> list[str]:
    """Each workload, with its allocator unless all use their default, and with churn named.

    An allocator goes by its name alone, unless only its keys tell it from another.
    """
    names = {allocator: allocator.partition(":")[0] for _, allocator, _ in cases}
    shown = {spec: name if list(names.values()).count(name) == 1 else spec for spec, name in names.items()}
    any_chosen = any(allocator not in ("flat", OWN_ALLOCATOR) for _, allocator, _ in cases)
    titles = []
    for workload, allocator, measure in cases:
        notes = [shown[allocator]] if any_chosen and allocator != OWN_ALLOCATOR else []
        if measure == "churn":
            notes.append(measure)
        titles.append(f"{workload} ({', '.join(notes)})" if notes else workload)
    return titles


def is_bound(cell: Cell) -> bool:
    return cell.role == "bound"


def is_contender(cell: Cell) -> bool:
    return cell.role == "candidate"


@dataclass(frozen=True, eq=False)
class Outcome:
    """What became of one cell."""

    place: Place
    case: Case
    cell: Cell
    case_title: str
    status: str
    detail: str
    baseline: "Outcome | None"  # What its ratio is over. A baseline has none.
    band: float
    verdict: str
    estimate: Estimate
    is_open: bool  # It is unclear, and more time would help.
    log_ratios: dict[int, float]  # By worker.
    elapsed_ns: float  # The baseline's time multiplied by the ratio, so that the two never disagree.
    phases: dict[str, float]
    readings: dict[str, float]
    counts: dict[str, int | float]
    facts: CommandFacts | None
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
        self.run, self.titles = run, case_titles(run.plan)
        self.band = max(map(run.plan.noise_band, run.plan.cases))
        self._evidence, self._failures = Evidence(run), run.failures
        self._samples: dict[Place, list[Samples]] = defaultdict(list)  # Those of each worker.
        self._hosts: dict[Place, set[str]] = defaultdict(set)
        for worker, sound in run.sound_samples():
            for place, samples in sound.items():
                self._samples[place].append(samples)
                self._hosts[place].add(worker.host.name)
        self.by_case: list[list[Outcome]] = [[] for _ in run.plan.cases]
        for number, case in enumerate(run.plan.cases):
            for index in range(len(case.cells)):
                self.by_case[number].append(self._outcome(number, index))
        self.all = [outcome for outcomes in self.by_case for outcome in outcomes]

    @property
    def is_finished(self) -> bool:
        """A cluster stores a case's check only once the case is finished."""
        is_checked = len(self.run.checks) == len(self.by_case)
        return is_checked and (self.run.plan.distributed or not self._evidence.next_cells())

    @property
    def has_failure(self) -> bool:
        return any(outcome.has_failed for outcome in self.all)

    @property
    def has_regression(self) -> bool:
        """Is any strategy slower than its earlier self?"""
        return any(each.verdict == "slower" and each.baseline and each.baseline.cell.is_earlier for each in self.all)

    @cached_property
    def log_ratios(self) -> pd.DataFrame:
        """A row per worker of the main stage, and a column per place that has any ratio."""
        return pd.DataFrame({outcome.place: outcome.log_ratios for outcome in self.all if outcome.log_ratios})

    def geometric_mean(self, outcomes: Iterable[Outcome]) -> Estimate:
        """Of the cells' ratios. A worker's pulls on that mean are added up, so that it stays the independent unit."""
        rated = [outcome for outcome in outcomes if outcome.has_ratio]
        if not rated:
            return NO_ESTIMATE
        pulls: dict[int, float] = defaultdict(float)
        centres = [self._evidence.centre(outcome.place) for outcome in rated]
        for outcome, centre in zip(rated, centres, strict=True):
            for worker, pull in zip(outcome.log_ratios, centre.pulls, strict=False):
                pulls[worker] += pull / len(rated)
        quantile = student_quantile(min(centre.workers for centre in centres), self._evidence.last_look_risk)
        log_ratio = fmean(math.log(outcome.estimate.ratio) for outcome in rated)
        return interval(log_ratio, quantile * math.hypot(*pulls.values()))

    def _outcome(self, number: int, index: int) -> Outcome:
        place, case, check = (number, index), self.run.plan.cases[number], self.run.checks.get(number)
        cell, failure, workers = case.cells[index], self._failures.get(place), self._samples[place]
        medians = {
            name: median(median(samples[name]) for samples in workers if name in samples)
            for name in dict.fromkeys(name for samples in workers for name in samples)
        }
        own_ns = medians.pop("elapsed_ns", math.nan)
        baseline = self.by_case[number][cell.baseline] if index else None
        found = self._evidence.estimate(place)
        elapsed_ns = baseline.elapsed_ns * found.ratio if baseline and not math.isnan(found.ratio) else own_ns
        if cell.role == "baseline":
            baseline, found = None, Estimate(1, 1, 1) if workers else NO_ESTIMATE
        elif baseline and math.isnan(found.ratio):  # pyperf's runner pairs nothing.
            found = found._replace(ratio=own_ns / baseline.elapsed_ns)
        scaled = {
            name: value * elapsed_ns / own_ns if name.endswith("_ns") else value for name, value in medians.items()
        }
        verdict = self._verdict(place, cell, found) if workers else ""
        return Outcome(
            place=place,
            case=case,
            cell=cell,
            case_title=self.titles[number],
            status=failure.status if failure else OK if workers else NOT_MEASURED,
            detail=failure.detail if failure else "",
            baseline=baseline,
            band=self.run.plan.noise_band(case),
            verdict=verdict,
            estimate=found,
            is_open=verdict == "unclear" and self._evidence.is_open(place, found),
            log_ratios=self._evidence.log_ratios[place] if baseline or not index else {},
            elapsed_ns=elapsed_ns,
            phases={name: value for name, value in scaled.items() if name not in READINGS},
            readings={name: value for name, value in scaled.items() if name in READINGS},
            counts=check.counts.get(index, {}) if check and not failure else {},
            facts=check.command if check else None,
            host=", ".join(sorted(self._hosts[place])),
            workers=len(workers),
        )

    def _verdict(self, place: Place, cell: Cell, found: Estimate) -> str:
        if cell.role in ("baseline", "bound"):
            return cell.role
        if cell.role == "control" or not self._evidence.log_ratios[place]:
            return ""
        if self._evidence.is_same_code(place):
            return SAME_CODE
        return found.verdict(self.run.plan.noise_band(self.run.plan.cases[place[0]]))
