"""From paired samples to intervals and verdicts.

Samples within a worker share its luck of memory layout and neighbours, so a worker counts once:
as the median, over its rounds, of the logarithm of the paired ratio.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

FALSE_RUN_RATE = 0.05  # The accepted chance that any interval of a run misses its true ratio.
MIN_WORKERS = 3

Verdict = Literal["faster", "slower", "same", "unclear"]


class Estimate(NamedTuple):
    """A ratio of times. The bounds are NaN where there are too few workers to give any."""

    ratio: float
    low: float
    high: float

    @property
    def has_bounds(self) -> bool:
        return not math.isnan(self.low)

    def verdict(self, noise_band: float) -> Verdict:
        edge = 1 + noise_band
        if self.high < 1 / edge:
            return "faster"
        if self.low > edge:
            return "slower"
        return "same" if 1 / edge <= self.low and self.high <= edge else "unclear"


def paired_log_ratio(times: ArrayLike, baseline_times: ArrayLike) -> float:
    """One worker's word on a cell. Pairing by round cancels drift, and the median ignores outliers."""
    return float(np.median(np.log(np.divide(times, baseline_times))))


def estimate(log_ratios: ArrayLike, comparisons: int = 1) -> Estimate:
    """Student's interval over workers, widened by Bonferroni's rule for this many comparisons."""
    values = np.asarray(log_ratios, float)
    if len(values) < MIN_WORKERS:
        return Estimate(math.exp(values.mean()) if len(values) else math.nan, math.nan, math.nan)
    return interval(values.mean(), values.std(ddof=1) / math.sqrt(len(values)), len(values) - 1, comparisons)


def interval(log_ratio: float, standard_error: float, degrees_of_freedom: float, comparisons: int) -> Estimate:
    reach = stdtrit(degrees_of_freedom, 1 - FALSE_RUN_RATE / 2 / max(1, comparisons)) * standard_error
    return Estimate(*np.exp(log_ratio + np.array([0, -reach, reach])).tolist())
