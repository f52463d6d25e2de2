"""From paired samples to intervals and verdicts.

Samples within a worker share its luck of memory layout and neighbours, so a worker counts once:
as the median, over its rounds, of the logarithm of the paired ratio.
"""

import math
from collections.abc import Collection, Iterable
from statistics import fmean, median
from typing import Literal, NamedTuple

from scipy.special import stdtrit

FALSE_RUN_RATE = 0.05  # The accepted chance that any interval of a run misses its true ratio.
MIN_WORKERS = 3
# The precision of the anytime interval's prior on the effect, in standard deviations. Any value is valid.
# This one makes the interval tightest from five to twenty workers.
PRIOR_PRECISION = 0.1
# Of the workers, at each end. On a busy host a few are far out on one side, which would skew a plain mean's interval.
TRIMMED_SHARE = 0.1

Verdict = Literal["faster", "slower", "same", "unclear"]


class Estimate(NamedTuple):
    """A ratio of times. The bounds are NaN where there are too few workers to give any."""

    ratio: float
    low: float
    high: float

    @property
    def has_bounds(self) -> bool:
        return not math.isnan(self.low)

    @property
    def reach(self) -> float:
        """How far the interval goes either side, as a share of the ratio."""
        return self.high / self.ratio - 1 if self.has_bounds else math.inf

    def verdict(self, noise_band: float) -> Verdict:
        edge = 1 + noise_band
        if self.high < 1 / edge:
            return "faster"
        if self.low > edge:
            return "slower"
        return "same" if 1 / edge <= self.low and self.high <= edge else "unclear"


NO_ESTIMATE = Estimate(math.nan, math.nan, math.nan)


def paired_log_ratio(times: Iterable[float], baseline_times: Iterable[float]) -> float:
    """One worker's word on a cell. Pairing by round cancels drift, and the median ignores outliers."""
    return median(math.log(time / baseline) for time, baseline in zip(times, baseline_times, strict=True))


class Centre(NamedTuple):
    """The mean of the workers' log ratios, less any that are trimmed from both ends."""

    mean: float
    workers: int  # Those that are left.
    pulls: list[float]  # Of every worker, in the order given. Their squares add up to the mean's variance.


def centre_of(log_ratios: Collection[float], trimmed_share: float = 0) -> Centre:
    """By Tukey and McLaughlin: a trimmed worker pulls as the outermost one that is left does."""
    trimmed = int(len(log_ratios) * trimmed_share)
    left = sorted(log_ratios)[trimmed : len(log_ratios) - trimmed]
    if not left:
        return Centre(math.nan, 0, [])
    clamped = [min(max(value, left[0]), left[-1]) for value in log_ratios]
    middle, scale = fmean(clamped), math.sqrt(len(left) * max(1, len(left) - 1))
    return Centre(fmean(left), len(left), [(value - middle) / scale for value in clamped])


def estimate(centre: Centre, risk: float = FALSE_RUN_RATE) -> Estimate:
    """Student's interval over workers, for a single look. It misses the true ratio with the chance `risk`."""
    return interval(centre.mean, student_quantile(centre.workers, risk) * math.hypot(*centre.pulls))


def anytime_estimate(centre: Centre, risk: float) -> Estimate:
    """An interval that may be looked at after every worker: the chance that it ever misses is `risk`.

    It is a confidence sequence. The likelihood ratio of the t statistic, mixed over a normal prior on the
    effect, is a martingale, and so by Ville's inequality it seldom reaches 1 / risk. This solves that for t.
    """
    shrinkage = PRIOR_PRECISION / (centre.workers + PRIOR_PRECISION)
    bound = (risk**2 * shrinkage) ** (1 / max(1, centre.workers))
    quantile = math.sqrt((centre.workers - 1) * (1 - bound) / (bound - shrinkage)) if bound > shrinkage else math.nan
    return interval(centre.mean, quantile * math.hypot(*centre.pulls))


def student_quantile(workers: int, risk: float) -> float:
    return float(stdtrit(workers - 1, 1 - risk / 2)) if workers >= MIN_WORKERS else math.nan


def interval(log_ratio: float, log_reach: float) -> Estimate:
    """An interval that spans over a hundred orders of magnitude has no bounds worth the name."""
    log_reach = log_reach if log_reach < 100 else math.nan
    return Estimate(math.exp(log_ratio), math.exp(log_ratio - log_reach), math.exp(log_ratio + log_reach))
