"""Finding steps in one series of nights, each a log ratio to the control.

A step is a run of nights that all lie beyond the level before them, on the same side, by more than
the noise band and by more than this series' own night-to-night noise explains. No single night,
however bad, can make one. Nights are judged in order, on their past alone, so a step is confirmed
on exactly one night and no later night takes that back.
"""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, median
from typing import NamedTuple

from scipy.special import stdtrit

# By a run's length, the accepted chance that noise makes it, on one side, in one series on one night.
# The longer runs catch steps too small for two nights to prove.
CHANCES = {2: 1e-4, 3: 1e-5, 4: 1e-5, 6: 1e-5}
NOISE_NIGHTS = 60  # Noise is learnt from this many.
# Until then, nights are taken to differ by this much beyond their own errors, with this many nights' weight.
PRIOR_NOISE, PRIOR_NIGHTS = 0.012, 4
OUTLIER = 3  # A night counts toward the noise as at most this many typical deviations.


class Reading(NamedTuple):
    log_ratio: float
    error: float  # Standard, within the night.
    noise_band: float


class Step(NamedTuple):
    """Positions are in the series."""

    first: int
    confirmed: int


class Fit(NamedTuple):
    steps: list[Step]
    levels: list[float]  # Before the first step, and after each.
    suspected: float | None  # The last night's distance from its level, if one more like it would be a step.


def fit(readings: Sequence[Reading]) -> Fit:
    if not readings:
        return Fit([], [], None)
    walk = _Walk(readings)
    for tonight in range(len(readings)):
        distances = {n: walk.distance(tonight + 1 - n, tonight + 1, n) for n in CHANCES}
        if merits := {n: n * distance**2 for n, distance in distances.items() if distance}:
            walk.take(Step(tonight + 1 - max(merits, key=merits.__getitem__), tonight))
    suspected = walk.distance(len(readings) - 1, len(readings), 2)
    level = median(walk.values[walk.start : -1 if suspected else None])
    return Fit(walk.steps, [*walk.levels, level], suspected)


class _Walk:
    def __init__(self, readings: Sequence[Reading]) -> None:
        self.readings, self.values = readings, [reading.log_ratio for reading in readings]
        self.steps: list[Step] = []
        self.levels: list[float] = []
        self.start = 0  # Of the present level.
        self._residuals: list[float] = []  # Of the nights at earlier levels.

    def take(self, step: Step) -> None:
        self.levels.append(median(self.values[self.start : step.first]))
        self._residuals += self._residuals_before(step.first, self.levels[-1])
        self.steps.append(step)
        self.start = step.first

    def distance(self, first: int, end: int, length: int) -> float | None:
        """How far these nights lie from the level, if each is far enough for a run of this length."""
        if first <= (self.steps[-1].confirmed if self.steps else 0):
            return None
        level = median(self.values[self.start : first])
        nights = self.readings[first:end]
        side = math.copysign(1, nights[-1].log_ratio - level)
        if any(side * (night.log_ratio - level) <= math.log1p(night.noise_band) for night in nights):
            return None
        noise, weight = self._noise(first, level)
        level_variance = length * noise**2 / (first - self.start)  # Its error is common to the whole run.
        for night in nights:
            reach = _quantile(length, weight) * math.sqrt(max(noise, night.error) ** 2 + level_variance)
            if side * (night.log_ratio - level) <= reach:
                return None
        return fmean(night.log_ratio for night in nights) - level

    def _residuals_before(self, end: int, level: float) -> list[float]:
        """Without the one nearest the level, which was spent on finding it."""
        residuals = [abs(value - level) for value in self.values[max(self.start, end - NOISE_NIGHTS) : end]]
        residuals.remove(min(residuals))
        return residuals

    def _noise(self, end: int, level: float) -> tuple[float, int]:
        """A night's standard deviation about its level, and the degrees of freedom behind that."""
        residuals = (self._residuals + self._residuals_before(end, level))[-NOISE_NIGHTS:]
        within = median(reading.error for reading in self.readings[max(0, end - NOISE_NIGHTS) : end])
        prior = math.hypot(within, PRIOR_NOISE)
        most = OUTLIER * max(prior, 1.4826 * median(residuals or [0]))
        squares = PRIOR_NIGHTS * prior**2 + sum(min(residual, most) ** 2 for residual in residuals)
        weight = PRIOR_NIGHTS + len(residuals)
        return math.sqrt(squares / weight), weight


@cache
def _quantile(length: int, degrees_of_freedom: int) -> float:
    return float(stdtrit(degrees_of_freedom, 1 - CHANCES[length] ** (1 / length)))
