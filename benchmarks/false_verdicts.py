"""How often a run errs when every true ratio lies at the noise band's edge. Exits with 1 if over 5% of runs do.

Usage: python benchmarks/false_verdicts.py RUNS FOLDER...

The noise is that of the real workers in the stored runs, drawn whole and with replacement, so that it keeps
its outliers, its skew and what one worker's cells share. Cases with fewer than 20 whole workers are left out.
A true ratio is what endless workers would give. At the edge, any of `faster`, `slower` and `same` counts as false.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from checks.simulated_runs import comparisons, simulated_run
from headline import within
from numpy.typing import NDArray
from scipy.stats import trim_mean

from dropbench.results.folder import read_run
from dropbench.results.records import NOISE_BAND
from dropbench.results.statistics import TRIMMED_SHARE, paired_log_ratio

LEAST_WORKERS = 20


def noise_in(folder: Path) -> list[NDArray[np.float64]]:
    """For each case, a row per worker and a column per cell, of factors that are centred on 1."""
    run, rows = read_run(folder), defaultdict(list)
    for _, sound in run.sound_samples():
        for number, case in enumerate(run.plan.cases):
            times = [sound[number, cell]["elapsed_ns"] for cell in range(len(case.cells)) if (number, cell) in sound]
            if len(times) == len(case.cells):
                rows[number].append([paired_log_ratio(each, times[0]) for each in times])
    return [np.exp(own - trim_mean(own, TRIMMED_SHARE)) for own in rows.values() if len(own) >= LEAST_WORKERS]


def rates(pools: list[NDArray[np.float64]], runs: int, random: np.random.Generator) -> tuple[float, float]:
    """The shares of runs that hold a false verdict, and an interval that misses."""
    false = missed = 0
    for _ in range(runs):
        times = [[1, *(1 + NOISE_BAND) ** random.choice([-1, 1], pool.shape[1] - 1)] for pool in pools]
        found = comparisons(simulated_run(times, lambda case: random.choice(pools[case])[:, None]))
        false += any(each.has_verdict for each in found)
        truths = (truth for own in times for truth in own[1:])
        missed += any(not each.estimate.low <= at <= each.estimate.high for each, at in zip(found, truths, strict=True))
    return false / runs, missed / runs


def main(runs: int, folders: list[Path]) -> bool:
    random, met = np.random.default_rng(0), []
    for folder in folders:
        pools = noise_in(folder)
        pairs = [pool[:, [0, cell]] for pool in pools for cell in range(1, pool.shape[1])]
        alone = np.mean([rates([pair], -(-runs // len(pairs)), random) for pair in pairs], axis=0)
        print(f"{folder.name}: {len(pairs)} comparisons, from at least {min(map(len, pools))} workers each")
        for title, (false, missed) in {"all in one run": rates(pools, runs, random), "each alone": alone}.items():
            met.append(within(f"  {title}, runs with a false verdict", false, 0.05))
            print(f"  {title}, runs with an interval that misses: {missed:.3g}")
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]), list(map(Path, sys.argv[2:]))))
