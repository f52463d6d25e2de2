import math

import numpy as np
import pytest
from simulated_runs import CELLS, WORKERS, simulated_verdicts

from dropbench.harness.run.worker import order_of
from dropbench.results.statistics import Estimate, estimate


@pytest.mark.parametrize("load_from_halfway", [False, True])
def test_few_runs_of_equal_cells_hold_a_false_verdict(load_from_halfway):
    random = np.random.default_rng(1)
    runs = [simulated_verdicts(random, [1] * CELLS, load_from_halfway=load_from_halfway) for _ in range(60)]
    assert np.mean([bool({"faster", "slower"} & set(run)) for run in runs]) <= 0.05


def test_a_change_of_five_percent_is_found():
    random = np.random.default_rng(2)
    runs = np.array([simulated_verdicts(random, [1, 1.05, 0.95, 1, 1, 1, 1, 1]) for _ in range(60)])
    assert (runs[:, 0] == "slower").mean() >= 0.95
    assert (runs[:, 1] == "faster").mean() >= 0.95


def test_the_intervals_of_a_run_all_cover_the_truth_19_times_in_20():
    random = np.random.default_rng(3)
    runs = [[estimate(cell, 0.05 / 7) for cell in run] for run in random.normal(0, 0.1, (1500, 7, WORKERS))]
    assert np.mean([all(each.low < 1 < each.high for each in run) for run in runs]) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.9, 0.97, "faster"), (1.03, 1.1, "slower"), (0.99, 1.01, "same"), (1.01, 1.1, "unclear"), (0.9, 1.1, "unclear")],
)
def test_a_verdict_needs_the_whole_interval(low, high, verdict):
    assert Estimate(math.sqrt(low * high), low, high).verdict(0.02) == verdict


@pytest.mark.parametrize("workers", [0, 1, 2])
def test_too_few_workers_give_no_verdict(workers):
    assert estimate([1.0] * workers).verdict(0.02) == "unclear"


@pytest.mark.parametrize("cells", [1, 2, 5])
def test_each_cell_takes_each_position_equally_often(cells):
    orders = np.array([order_of(range(cells), turn, 7) for turn in range(3 * cells)])
    assert all(np.bincount(position).tolist() == [3] * cells for position in orders.T)
