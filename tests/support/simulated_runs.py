"""Verdicts on simulated samples, whose true ratios are known."""

import numpy as np

from dropbench.harness.run.worker import order_of
from dropbench.results.statistics import estimate, paired_log_ratio

WORKERS, ROUNDS, CELLS = 10, 24, 8


def simulated_verdicts(random, true_ratios, *, load_from_halfway=False):
    """One run's verdicts, with the noise of a shared machine, in the order that workers really use."""
    log_ratios = np.empty((WORKERS, CELLS))
    for worker in range(WORKERS):
        order = np.ravel([order_of(range(CELLS), worker * ROUNDS + turn, 0) for turn in range(ROUNDS)])
        drift = random.normal(0, 0.1) + np.cumsum(random.normal(0, 0.003, len(order)))
        luck = random.normal(0, 0.007, CELLS)  # Of each cell in this process.
        noise = random.normal(0, 0.02, len(order)) + (random.random(len(order)) < 0.05) * random.exponential(
            1, len(order)
        )
        if load_from_halfway:
            loaded = worker * len(order) + np.arange(len(order)) > WORKERS * len(order) * 0.45
            noise += loaded * random.uniform(0.2, 0.9, len(order))
        times = np.exp(drift + luck[order] + noise) * np.asarray(true_ratios)[order]
        by_cell = times[np.argsort(order, kind="stable")].reshape(CELLS, ROUNDS)
        log_ratios[worker] = [paired_log_ratio(cell, by_cell[0]) for cell in by_cell]
    return [estimate(log_ratios[:, cell], 0.05 / (CELLS - 1)).verdict(0.02) for cell in range(1, CELLS)]
