import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropbench.results.history.changes import Reading, Step, fit
from dropbench.results.history.night import trimmed_mean


def readings(ratios, noise=0.003, error=0.003, seed=0):
    logs = np.log(ratios) + np.random.default_rng(seed).normal(0, noise, len(ratios))
    return [Reading(log, error, 0.02) for log in logs.tolist()]


@pytest.mark.parametrize("ratio", [1.05, 0.95, 3])
def test_a_step_is_suspected_on_its_first_night_and_confirmed_on_its_second(ratio):
    nights = readings([1] * 10 + [ratio] * 5)
    assert fit(nights[:11]).steps == []
    assert fit(nights[:11]).suspected == pytest.approx(math.log(ratio), abs=0.01)
    assert fit(nights[:12]).steps == fit(nights).steps == [Step(first=10, confirmed=11)]
    assert np.exp(fit(nights).levels) == pytest.approx([1, ratio], rel=0.01)


def test_one_terrible_night_is_no_step_and_hides_none():
    assert fit(readings([1] * 10 + [5] + [1] * 10 + [1.06] * 2)).steps == [Step(21, 22)]


def test_a_step_inside_the_noise_band_is_never_confirmed():
    assert fit(readings([1] * 30 + [1.015] * 30, noise=0.0005)).steps == []


def test_noise_is_learnt_from_the_nights_and_not_from_their_own_intervals():
    jumpy = [1, 1.01, 0.98, 1.03, 0.96, 1.04, 0.95, 1.05, 0.96, 1.02, 1]
    assert fit(readings([*jumpy, 1.05, 1.05], error=0.0001)).steps == []
    assert fit(readings([1] * len(jumpy) + [1.05, 1.05], error=0.0001)).steps != []


def test_a_night_that_knows_it_was_noisy_confirms_nothing():
    assert fit(readings([1] * 10) + readings([1.06] * 2, error=0.05)).steps == []


def test_a_slow_creep_is_caught_in_the_end():
    assert fit(readings(np.linspace(1, 1.1, 100))).steps


def test_steps_are_found_and_false_alarms_are_rare_at_one_percent_noise():
    found = [fit(readings([1] * 30 + [1.05] * 2, 0.01, 0.01, seed)).steps for seed in range(200)]
    assert np.mean([any(step.confirmed == 31 for step in steps) for steps in found]) >= 0.93
    assert sum(len(fit(readings([1] * 100, 0.01, 0.01, seed)).steps) for seed in range(40)) <= 1


@settings(max_examples=40)
@given(st.lists(st.sampled_from([1, 1, 1.03, 1.3, 0.5]), min_size=1, max_size=25), st.integers(0, 25))
def test_later_nights_never_change_an_earlier_verdict(ratios, cut):
    nights = readings(ratios)
    assert fit(nights[:cut]).steps == [step for step in fit(nights).steps if step.confirmed < cut]


def test_a_nights_value_ignores_an_unlucky_worker_and_its_error_is_calibrated():
    assert trimmed_mean([0, 0, 0, 0, 9]) == (0, 0)
    means, errors = np.array([trimmed_mean(row) for row in np.random.default_rng(0).normal(size=(500, 20))]).T
    assert errors.mean() == pytest.approx(means.std(), rel=0.1)
