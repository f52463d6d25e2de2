from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from checks.simulated_runs import HOST, checked_run, comparisons, normal_noise, simulated_run

from dropbench.results.evidence import FIRST_WORKERS, Evidence
from dropbench.results.outcomes import Outcomes
from dropbench.results.records import Settings, Timing, Worker


def run_of(*cases, **settings):
    """Each case is a true ratio, and the standard deviation of its workers."""
    random = np.random.default_rng(0)
    noises = [normal_noise(random, 2, deviation) for _, deviation in cases]
    return simulated_run([[1, ratio] for ratio, _ in cases], lambda case: noises[case](case), **settings)


def test_a_clear_answer_ends_the_run_after_the_first_workers():
    run = run_of((1, 0.001), (2, 0.001))
    assert len(run.workers) == FIRST_WORKERS
    assert [each.verdict for each in comparisons(run)] == ["same", "slower"]


def test_open_comparisons_come_first_and_the_time_that_is_left_goes_to_the_widest():
    run = run_of((1, 0.001), (1.035, 0.02), (8, 0.03))
    timed = [tuple(sorted(worker.cases)) for worker in run.workers[FIRST_WORKERS:]]
    assert list(dict.fromkeys(timed)) == [(1,), (2,)]
    assert [each.verdict for each in comparisons(run)] == ["same", "slower", "slower"]
    assert max(each.estimate.reach for each in comparisons(run)) <= 0.02


@pytest.mark.parametrize(("kind", "expected"), [("run", {0: [0, 1]}), ("sweep", {1: [0, 1]})])
def test_a_sweep_shares_its_time_with_wide_comparisons_that_have_a_verdict(kind, expected):
    """The open case costs ten times as much as the other."""
    run = run_of((1.02, 0.2), (8, 0.03), workers=8)
    plan = run.plan.model_copy(update={"kind": kind, "settings": Settings()})
    checks = {n: run.checks[n].model_copy(update={"sample_s": {0: cost, 1: cost}}) for n, cost in enumerate([1, 0.1])}
    assert Evidence(replace(run, plan=plan, checks=checks)).next_cells() == expected


def test_a_ratio_at_the_bands_edge_is_given_up_within_one_percent():
    (found,) = comparisons(run := run_of((1.02, 0.01)))
    assert (found.verdict, found.is_open) == ("unclear", False)
    assert 0.008 < found.estimate.reach <= 0.01
    assert run.spent_s < run.plan.max_time_s / 2


def test_precision_holds_even_for_a_comparison_with_a_verdict():
    (found,) = comparisons(run_of((2, 0.005), precision=0.002))
    assert 0.0015 < found.estimate.reach <= 0.002


def test_a_run_ends_on_time_and_says_what_is_still_open():
    run = run_of((1.02, 0.2), max_time_s=10)
    assert 9.5 < run.spent_s <= 10
    assert comparisons(run)[0].is_open
    assert Outcomes(run).is_finished


def test_a_number_of_workers_times_every_cell_just_so_often():
    run = run_of((1, 0.001), (1.02, 0.2), workers=7, max_time_s=1)
    assert [each.workers for each in Outcomes(run).all] == [7] * 4


def test_a_run_cut_short_anywhere_goes_on_as_it_would_have_with_its_time_counted():
    run = run_of((1.03, 0.03), (3, 0.05), (1, 0.01), max_time_s=12)
    for done, worker in enumerate(run.workers):
        so_far = replace(run, workers=run.workers[:done])
        assert set(Evidence(so_far).next_cells()) == worker.cases
        assert not Outcomes(so_far).is_finished
    assert Outcomes(run).is_finished


def test_a_cells_time_over_its_baselines_is_its_ratio():
    for each in comparisons(run_of((1.03, 0.2), (3, 0.2), max_time_s=5)):
        assert each.elapsed_ns / each.baseline.elapsed_ns == pytest.approx(each.estimate.ratio)


def test_cells_that_take_turns_with_the_baseline_never_share_a_worker_with_those_that_do_not():
    run = checked_run([4], max_time_s=10)
    run.checks[0] = run.checks[0].model_copy(update={"close_cells": [0, 2]})
    evidence, parts = Evidence(run), []
    for index, cells in enumerate(iter(evidence.next_cells, {})):
        parts.append(tuple(cells[0]))
        timings = [Timing(case=0, cell=cell, samples={"elapsed_ns": [2.0**cell]}) for cell in cells[0]]
        evidence.add(Worker(index=index, host=HOST, spent_s=1, timings=timings))
    assert Counter(parts) == {(0, 1, 3): FIRST_WORKERS, (0, 2): FIRST_WORKERS}
