"""The harness's own speed: the figures under "The harness" in docs/results.md. Exits with 1 on a miss.

Usage: python benchmarks/headline.py [suite] [labels] [stock] [simulated] [sweep] [commands] [scaling] [busy]
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

import dropbench

EIGHT_LABELS = ["-w", "tree:n=64K,placement=shuffled", *(f"-sdfs:label=dfs{n}" for n in range(8))]


class Timed(NamedTuple):
    seconds: float
    peak_gb: float  # Of the command and its workers together.
    table: pd.DataFrame


def timed(*arguments: str, empty_cache: bool = False) -> Timed:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | ({"DROPBENCH_CACHE": f"{folder}/cache"} if empty_cache else {})
        started, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "dropbench", *arguments]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
                process.wait(0.1)
        seconds = time.perf_counter() - started
        if process.returncode:
            sys.exit(process.stderr.read().decode())
        runs = list(Path(folder).glob("dropbench-runs/*"))
        return Timed(seconds, peak / 1e9, dropbench.load(runs[0]) if runs else pd.DataFrame())


def within(name: str, value: float, limit: float) -> bool:
    print(f"{name}: {value:.3g} (at most {limit:.3g}){'' if value <= limit else '  MISSED'}", flush=True)
    return value <= limit


def suite() -> Iterator[bool]:
    first = timed("run", empty_cache=True)
    yield within("built-in suite, first time, s", first.seconds, 120)
    yield within("built-in suite, first time, GB", first.peak_gb, 2)
    timed("run", "--workers", "1")
    yield within("built-in suite, warm, s", timed("run").seconds, 60)


def labels() -> Iterator[bool]:
    timed("run", *EIGHT_LABELS, "--workers", "1")
    for _ in range(4):
        seconds, _, table = timed("run", *EIGHT_LABELS)
        print(f"eight labels: {seconds:.3g} s, verdicts {table['verdict'].value_counts().to_dict()}")
        yield within("  called faster or slower", table["verdict"].isin(["faster", "slower"]).sum(), 0)
        yield within("  largest distance of a ratio from 1", (table["ratio"] - 1).abs().max(), 0.015)


def stock() -> Iterator[bool]:
    theirs, ours = timed("run", *EIGHT_LABELS, "--runner", "pyperf"), timed("run", *EIGHT_LABELS)
    gap = theirs.table["elapsed_ns"].max() / theirs.table["elapsed_ns"].min() - 1
    print(
        f"eight labels: stock pyperf {theirs.seconds:.3g} s with a largest gap of {gap:.1%}, ours {ours.seconds:.3g} s"
    )
    yield within("  our share of its time", ours.seconds / theirs.seconds, 1 / 20)


def simulated() -> Iterator[bool]:
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
    from simulated_runs import CELLS, simulated_verdicts

    random = np.random.default_rng(2027)
    for loaded in (False, True):
        equal, changed = (
            np.array([simulated_verdicts(random, ratios, load_from_halfway=loaded) for _ in range(1000)])
            for ratios in ([1] * CELLS, [1, 1.05, 0.95, *[1] * (CELLS - 3)])
        )
        print(f"1,000 simulated runs{', with load from halfway' * loaded}")
        yield within("  runs with a false verdict", np.isin(equal, ["faster", "slower"]).any(axis=1).mean(), 0.05)
        missed = (changed[:, :2] != ["slower", "faster"]).mean()
        if loaded:
            print(f"  changes of 5% left unclear: {missed:.3g}")
        else:
            yield within("  changes of 5% missed", missed, 0.05)


def sweep() -> Iterator[bool]:
    print(f"default sweep, while its instructions are first counted: {timed('sweep').seconds:.3g} s")
    seconds, _, table = timed("sweep")
    yield within("default sweep, warm, s", seconds, 60)
    reach = (table["ratio_high"] / table["ratio"] - 1)[table["role"] == "candidate"]
    yield within("  median reach of an interval", reach.median(), 0.02)


def commands() -> Iterator[bool]:
    for command in ("--help", "list"):
        yield within(f"{command}, s", min(timed(command).seconds for _ in range(3)), 0.3)
    timed("run", "-w", "tree", "-s", "dfs")
    yield within("one cell with its report, s", timed("run", "-w", "tree", "-s", "dfs").seconds, 8)
    seed = time.time_ns()
    yield within("the same on a new heap, s", timed("run", "-w", f"dag:seed={seed}", "-s", "dfs").seconds, 8)


def scaling() -> Iterator[bool]:
    timed("inspect", "list:n=1")
    for name in ("list", "wide"):
        small, large = (timed("inspect", f"{name}:n={n},placement=shuffled") for n in ("1e6", "1e7"))
        print(
            f"{name}, generated, freed and verified: 1e6 in {small.seconds:.2g} s and {small.peak_gb:.2g} GB,", end=" "
        )
        print(f"1e7 in {large.seconds:.2g} s and {large.peak_gb:.2g} GB")
        yield within("  growth of time", large.seconds / small.seconds, 12)
        yield within("  growth of memory", large.peak_gb / small.peak_gb, 10)


def busy() -> Iterator[bool]:
    """A verdict under load is wrong if the quiet run's whole interval lies on the other side of 1."""
    quiet = timed("run").table
    for cores in (1, 2):
        spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cores)]
        try:
            loaded, same = timed("run").table, timed("run", *EIGHT_LABELS).table
        finally:
            for spinner in spinners:
                spinner.kill()
        verdict = loaded["verdict"]
        wrong = (verdict == "faster") & (quiet["ratio_low"] > 1) | (verdict == "slower") & (quiet["ratio_high"] < 1)
        wrong |= (verdict == "same") & quiet["verdict"].isin(["faster", "slower"])
        print(f"{cores} busy: {pd.crosstab(quiet['verdict'].rename('quiet'), verdict.rename('loaded'))}")
        yield within("  verdicts that contradict the quiet run", wrong.sum(), 0)
        yield within("  of eight labels, called faster or slower", same["verdict"].isin(["faster", "slower"]).sum(), 0)


PARTS: dict[str, Callable[[], Iterator[bool]]] = {
    part.__name__: part for part in (suite, labels, stock, simulated, sweep, commands, scaling, busy)
}

if __name__ == "__main__":
    met = [each for name in sys.argv[1:] or PARTS for each in PARTS[name]()]
    sys.exit(not all(met))
