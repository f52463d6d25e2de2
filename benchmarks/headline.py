"""The harness's own speed: the figures under "The harness" in docs/results.md. Exits with 1 on a miss.

Usage: python benchmarks/headline.py [first_suite] [suite] [labels[=TRIES]] [stock] [sweep] [busy_sweep] [commands]
       [scaling] [busy]

The runs are left in ./dropbench-runs, from where false_verdicts.py can take real noise.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

import dropbench
from dropbench.harness.run.launch import RUNS
from dropbench.results.folder import read_run
from dropbench.results.outcomes import Outcome, Outcomes

EIGHT_LABELS = ["-w", "tree:n=64K,placement=shuffled", *(f"-sdfs:label=dfs{n}" for n in range(8))]


class Timed(NamedTuple):
    seconds: float
    peak_gb: float  # Of the command and its workers together.
    table: pd.DataFrame
    comparisons: list[Outcome]


def timed(*arguments: str, empty_cache: bool = False) -> Timed:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | ({"DROPBENCH_CACHE": folder} if empty_cache else {})
        earlier, started, peak = set(RUNS.glob("*")), time.perf_counter(), 0
        command = [sys.executable, "-m", "dropbench", *arguments]
        process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
                process.wait(0.1)
        seconds = time.perf_counter() - started
    if process.returncode:
        sys.exit(process.stderr.read().decode())
    for run in set(RUNS.glob("*")) - earlier:
        outcomes = Outcomes(read_run(run)).all
        return Timed(seconds, peak / 1e9, dropbench.load(run), [each for each in outcomes if each.baseline])
    return Timed(seconds, peak / 1e9, pd.DataFrame(), [])


@contextlib.contextmanager
def busy_cores(cores: int) -> Iterator[None]:
    """Each spinner keeps to its core, and ends with this process. Workers run on the last core."""
    spin = "import os, sys; os.sched_setaffinity(0, {int(sys.argv[1])}); parent = os.getppid()\n"
    spin += "while os.getppid() == parent: sum(range(100000))"
    chosen = sorted(os.sched_getaffinity(0))[-cores:]
    spinners = [subprocess.Popen([sys.executable, "-Sc", spin, str(core)]) for core in chosen]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def within(name: str, value: float, limit: float) -> bool:
    print(f"{name}: {value:.3g} (at most {limit:.3g}){'' if value <= limit else '  MISSED'}", flush=True)
    return value <= limit


def first_suite() -> Iterator[bool]:
    first = timed("run", empty_cache=True)
    yield within("built-in suite, first time, s", first.seconds, 120)
    yield within("built-in suite, first time, GB", first.peak_gb, 2)


def suite() -> Iterator[bool]:
    """Run it once beforehand, so that its code is compiled and counted."""
    seconds, _, _, comparisons = timed("run")
    unclear = [each for each in comparisons if each.verdict == "unclear"]
    yield within("built-in suite, warm, s", seconds, 60)
    print(f"  unclear: {len(unclear)} of {len(comparisons)}")
    yield within("  of those, still open", sum(each.is_open for each in unclear), 2)
    yield within("  reach of the widest of those", max((each.estimate.reach for each in unclear), default=0), 0.05)
    print(f"  reach of the widest of all: {max(each.estimate.reach for each in comparisons):.3g}")


def labels(tries: int = 4) -> Iterator[bool]:
    timed("run", *EIGHT_LABELS, "--workers", "1")
    for _ in range(tries):
        seconds, _, table, _ = timed("run", *EIGHT_LABELS)
        print(f"eight labels: {seconds:.3g} s, verdicts {table['verdict'].value_counts().to_dict()}")
        yield within("  called faster or slower", table["verdict"].isin(["faster", "slower"]).sum(), 0)
        yield within("  largest distance of a ratio from 1", (table["ratio"] - 1).abs().max(), 0.015)


def stock() -> Iterator[bool]:
    ours = sorted(timed("run", *EIGHT_LABELS).seconds for _ in range(3))
    theirs = timed("run", *EIGHT_LABELS, "--runner", "pyperf")
    gap = theirs.table["elapsed_ns"].max() / theirs.table["elapsed_ns"].min() - 1
    print(
        f"eight labels: stock pyperf {theirs.seconds:.3g} s with a largest gap of {gap:.1%}, ours {np.round(ours, 2)} s"
    )
    yield within("  our median's share of its time", ours[1] / theirs.seconds, 1 / 40)


def sweep() -> Iterator[bool]:
    """Run it once beforehand, so that its code is compiled and counted."""
    seconds, _, _, comparisons = timed("sweep")
    yield within("default sweep, warm, s", seconds, 60)
    yield within("  median reach of an interval", float(np.median([each.estimate.reach for each in comparisons])), 0.02)


def busy_sweep() -> Iterator[bool]:
    with busy_cores(2):
        print("With both cores busy:")
        yield from sweep()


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
        with busy_cores(cores):
            loaded, same = timed("run").table, timed("run", *EIGHT_LABELS).table
        verdict = loaded["verdict"]
        wrong = (verdict == "faster") & (quiet["ratio_low"] > 1) | (verdict == "slower") & (quiet["ratio_high"] < 1)
        wrong |= (verdict == "same") & quiet["verdict"].isin(["faster", "slower"])
        print(f"{cores} busy: {pd.crosstab(quiet['verdict'].rename('quiet'), verdict.rename('loaded'))}")
        yield within("  verdicts that contradict the quiet run", wrong.sum(), 0)
        yield within("  of eight labels, called faster or slower", same["verdict"].isin(["faster", "slower"]).sum(), 0)


def main(*parts: Callable[..., Iterator[bool]]) -> None:
    """Run the parts that the command line names, or else all. NAME=N passes a number to one."""
    by_name = {part.__name__: part for part in parts}
    asked = (word.split("=") for word in sys.argv[1:] or by_name)
    met = [each for name, *numbers in asked for each in by_name[name](*map(int, numbers))]
    sys.exit(not all(met))


if __name__ == "__main__":
    main(first_suite, suite, labels, stock, sweep, busy_sweep, commands, scaling, busy)
