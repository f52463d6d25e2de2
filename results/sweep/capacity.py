"""How much capacity is enough?

The main stage chooses, and the "confirm" stage tests the choice. The best of eleven noisy points
looks better than it is, so the workers that chose a capacity have no say in confirming it.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcome, Outcomes, is_contender
from dropbench.results.statistics import NO_ESTIMATE, Estimate, centre_of, estimate
from dropbench.results.sweep.curves import CAPACITY, Curve, Value, axis_of, curves_of

# Each try is judged by one end of a 95% interval, so two of them confirm a wrong choice at most 5% of the time.
TRIES = 2
RIVALS = 2  # The best capacities of each workload. Two, so that the best has a rival as well.


class Gap(NamedTuple):
    """A capacity's time over a rival's, on fresh workers."""

    workload: str
    rival: Outcome
    estimate: Estimate


@dataclass(frozen=True)
class Advice:
    """What the main stage says of one strategy's capacity."""

    strategy: str
    curves: list[Curve]
    noise_band: float
    log_ratios: pd.DataFrame

    @cached_property
    def helped(self) -> list[Curve]:
        """Where some capacity beats the baseline. Only these have a say: elsewhere the best ring is none."""
        return [c for c in self.curves if any(point.verdict == "faster" for point in c.points.values())]

    @cached_property
    def unhelped(self) -> list[Curve]:
        """Where a gain is ruled out at every capacity, and not merely unproved."""
        edge = 1 / (1 + self.noise_band)
        return [c for c in self.curves if all(point.estimate.low >= edge for point in c.points.values())]

    @cached_property
    def falling(self) -> list[Curve]:
        """Where only the last capacity is near the best, and it clearly beats the one before."""
        return [curve for curve in self.helped if self._still_falls(curve)]

    @cached_property
    def worst_gaps(self) -> dict[Value, float]:
        """For each capacity, the most that its time exceeds the best, as a ratio, on any helped workload."""
        gaps = [_gaps(curve) for curve in self.helped]
        capacities = [value for value in (gaps[0] if gaps else ()) if all(value in own for own in gaps)]
        return {value: max(own[value] for own in gaps) for value in capacities}

    @property
    def adequate(self) -> list[Value]:
        return [value for value, gap in self.worst_gaps.items() if gap <= 1 + self.noise_band]

    @cached_property
    def shortlist(self) -> list[Value]:
        """What fresh workers are to try, in order: the smallest adequate capacities, or else the nearest."""
        nearest = sorted(self.worst_gaps, key=self.worst_gaps.__getitem__)[:1]
        return [] if self.falling else self.adequate[:TRIES] or nearest

    def enough_for(self, curve: Curve) -> Value:
        """The smallest capacity within the noise band of the best, on this workload alone."""
        return next(value for value, gap in _gaps(curve).items() if gap <= 1 + self.noise_band)

    def retimed(self, curve: Curve) -> list[Outcome]:
        values = [*self.shortlist, *ranked(curve)[:RIVALS]] if self.shortlist else []
        return [curve.points[value] for value in dict.fromkeys(values)]

    def widest_gap(self, capacity: Value, fresh: pd.DataFrame) -> Gap | None:
        """The comparison that speaks most against a capacity, or None if fresh workers are lacking."""
        gaps = []
        for curve in self.helped:
            own = curve.points[capacity]
            for rival in self.retimed(curve):
                if rival is not own:
                    gaps.append(Gap(curve.workload, rival, _between(fresh, own, rival)))
        if not gaps or any(math.isnan(gap.estimate.high) for gap in gaps):
            return None
        return max(gaps, key=lambda gap: gap.estimate.high)

    def confirmed(self, fresh: pd.DataFrame) -> Value | None:
        for capacity in self.shortlist:
            gap = self.widest_gap(capacity, fresh)
            if gap and gap.estimate.high <= 1 + self.noise_band:
                return capacity
        return None

    def _still_falls(self, curve: Curve) -> bool:
        *earlier, last = _gaps(curve)
        if not earlier or self.enough_for(curve) != last:
            return False
        return _between(self.log_ratios, curve.points[earlier[-1]], curve.points[last]).low > 1


def ranked(curve: Curve) -> list[Value]:
    """The capacities that have a ratio, fastest first."""
    ratios = {value: point.estimate.ratio for value, point in curve.points.items() if point.has_ratio}
    return sorted(ratios, key=ratios.__getitem__)


def _gaps(curve: Curve) -> dict[Value, float]:
    best = curve.points[ranked(curve)[0]].estimate.ratio
    return {value: point.estimate.ratio / best for value, point in curve.points.items() if point.has_ratio}


def _between(log_ratios: pd.DataFrame, one: Outcome, other: Outcome) -> Estimate:
    if one.place not in log_ratios or other.place not in log_ratios:
        return NO_ESTIMATE
    return estimate(centre_of((log_ratios[one.place] - log_ratios[other.place]).dropna()))


def advise(run: Run) -> list[Advice]:
    """For each strategy whose capacity was swept. No later stage changes it, not even by a failure."""
    if axis_of(run.plan) != CAPACITY:
        return []
    outcomes = Outcomes(replace(run, workers=run.stage("main")))
    by_strategy: dict[str, list[Curve]] = defaultdict(list)
    for curve in curves_of(outcomes, CAPACITY):
        if is_contender(curve.first.cell):
            by_strategy[curve.strategy].append(curve)
    return [Advice(title, own, own[0].first.band, outcomes.log_ratios) for title, own in by_strategy.items()]


def fresh_log_ratios(run: Run) -> pd.DataFrame:
    fresh = [worker.model_copy(update={"stage": "main"}) for worker in run.stage("confirm")]
    return Outcomes(replace(run, workers=fresh)).log_ratios


def cells_to_confirm(run: Run) -> dict[int, list[int]]:
    """By case, the cells for fresh workers to time, the baseline among them."""
    cells: dict[int, set[int]] = defaultdict(lambda: {0})
    for advice in advise(run):
        for curve in advice.helped:
            for case, cell in (outcome.place for outcome in advice.retimed(curve)):
                cells[case].add(cell)
    return {case: sorted(own) for case, own in sorted(cells.items())}
