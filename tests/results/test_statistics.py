import math

import numpy as np
import pytest
from checks.simulated_runs import comparisons, normal_noise, simulated_run
from scipy import stats

from dropbench.results.outcomes import Outcomes
from dropbench.results.statistics import Estimate, anytime_estimate, centre_of, estimate


def misses(runs, ratio):
    return np.mean([any(not each.estimate.low < ratio < each.estimate.high for each in run) for run in runs])


def test_with_a_number_of_workers_all_intervals_hold_together_19_times_in_20():
    """Intervals that are too wide fail this, and so do those that are too narrow or forget their family."""
    noise = normal_noise(np.random.default_rng(1), 2, 0.1)
    runs = [comparisons(simulated_run([[1, 1.02]] * 4, noise, workers=4)) for _ in range(600)]
    assert misses(runs, 1.02) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("deviation", [0.005, 0.05])
def test_looking_as_it_goes_seldom_gives_a_verdict_at_the_bands_edge(deviation):
    noise = normal_noise(np.random.default_rng(2), 2, deviation)
    runs = [comparisons(simulated_run([[1, 1.02]], noise, max_time_s=9)) for _ in range(300)]
    assert np.mean([each.has_verdict for (each,) in runs]) <= 0.05
    assert misses(runs, 1.02) <= 0.05


def test_a_few_workers_far_out_on_one_side_neither_move_a_ratio_nor_widen_its_interval():
    def comparison(**settings):
        log_ratios = iter([0.05, 0.06, 0.04, 0.05, 0.5, 0.06, 0.04, 0.05, 0.06, 0.04] * 2)
        return comparisons(simulated_run([[1, 1]], lambda _: np.exp([[0], [next(log_ratios)]]), **settings))[0]

    until_clear, fixed = comparison(max_time_s=6.1), comparison(workers=20)
    assert until_clear.estimate.reach < 0.02 < 0.06 < fixed.estimate.reach
    assert until_clear.estimate.ratio == pytest.approx(math.exp(0.05), abs=0.003)
    assert fixed.estimate.ratio == pytest.approx(math.exp(0.095))


def test_a_trimmed_interval_is_yuens():
    values = np.random.default_rng(7).standard_t(2, 37) / 10
    theirs = stats.ttest_ind(values, np.zeros(1000), trim=0.1, equal_var=False).confidence_interval()
    assert np.log(estimate(centre_of(values, 0.1))[1:]) == pytest.approx(theirs)


def test_five_percent_is_found_through_drift_outliers_and_a_neighbour_that_arrives_halfway():
    random, workers = np.random.default_rng(3), iter(range(10**6))

    def noise(_):
        drift, luck = random.normal(0, 0.1, 12).cumsum(), random.normal(0, 0.007, (4, 1))
        outliers = random.exponential(1, (4, 12)) * (random.random((4, 12)) < 0.05)
        neighbour = random.uniform(0.2, 0.3, (4, 12)) if next(workers) % 8 > 3 else 0
        return np.exp(drift + luck + random.normal(0, 0.02, (4, 12)) + outliers + neighbour)

    runs = [comparisons(simulated_run([[1, 1.05, 0.95, 1]], noise)) for _ in range(10)]
    assert {tuple(each.verdict for each in run) for run in runs} == {("slower", "faster", "same")}


def test_the_anytime_interval_survives_the_looks_that_students_does_not():
    paths = np.random.default_rng(4).normal(0, 0.1, (300, 40)).tolist()

    def ever_misses(interval):
        looks = ([interval(centre_of(path[:workers]), 0.05) for workers in range(3, 41)] for path in paths)
        return np.mean([any(each.low > 1 or each.high < 1 for each in own) for own in looks])

    assert 0 < ever_misses(anytime_estimate) <= 0.05 < 0.2 < ever_misses(estimate)


@pytest.mark.parametrize(("cases", "cells", "quantile"), [(1, 2, 2.262), (1, 6, 3.250), (5, 2, 3.250), (5, 11, 4.781)])
def test_the_family_is_every_comparison_of_the_run(cases, cells, quantile):
    """The quantiles are Student's for nine degrees of freedom, at 5% shared among 1, 5 and 50 comparisons."""
    run = simulated_run([[1] * cells] * cases, normal_noise(np.random.default_rng(5), cells, 0.1), workers=10)
    first = comparisons(run)[0]
    error = np.std(list(first.log_ratios.values()), ddof=1) / math.sqrt(10)
    assert math.log(first.estimate.high / first.estimate.ratio) / error == pytest.approx(quantile, abs=0.001)


def test_a_geometric_mean_is_that_of_the_ratios_shown_whatever_their_workers():
    random = np.random.default_rng(6)
    run = simulated_run([[1, 2], [1, 1.03]], lambda case: normal_noise(random, 2, [0.001, 0.02][case])(case))
    quiet, noisy = own = comparisons(run)
    mean = Outcomes(run).geometric_mean(own)
    assert quiet.workers < noisy.workers
    assert mean.ratio == pytest.approx(math.sqrt(quiet.estimate.ratio * noisy.estimate.ratio))
    assert mean.low < math.sqrt(2 * 1.03) < mean.high < mean.ratio * 1.02


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.9, 0.97, "faster"), (1.03, 1.1, "slower"), (0.99, 1.01, "same"), (1.01, 1.1, "unclear"), (0.9, 1.1, "unclear")],
)
def test_a_verdict_needs_the_whole_interval(low, high, verdict):
    assert Estimate(math.sqrt(low * high), low, high).verdict(0.02) == verdict


@pytest.mark.parametrize("interval", [estimate, anytime_estimate])
@pytest.mark.parametrize("workers", [0, 1, 2])
def test_too_few_workers_give_no_verdict(interval, workers):
    assert interval(centre_of([1.0] * workers), 0.05).verdict(0.02) == "unclear"
