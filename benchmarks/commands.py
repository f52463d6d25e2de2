"""How well whole commands are timed: the figures under "Timing Lean itself" in docs/results.md. Exits with 1 on a miss.

    python benchmarks/commands.py rivals      a 2 s file, beside hyperfine and `pyperf command` in the same time
    python benchmarks/commands.py labels      one loop under two labels, and a loop that costs 3%
    python benchmarks/commands.py bias        the default method's ratios against those of runs made one after another

Runs are kept in --out, so a part that is stopped goes on where it was.
"""

import argparse
import contextlib
import json
import math
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyperf
from headline import busy_cores
from scipy import stats

import dropbench
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.lean.preload import preload
from dropbench.kernels.lean.runtimes import Runtime
from dropbench.results.folder import read_run
from dropbench.results.statistics import FALSE_RUN_RATE, Estimate, centre_of, estimate
from dropbench.workloads.programs.catalog import lean_sources
from dropbench.workloads.spec import Spec

LONG, MEDIUM, SHORT = (f"lean -j1 Init/Data/{name}.lean" for name in ("List/Perm", "Nat/Gcd", "Nat/Dvd"))
STRATEGIES = ["adaptive", "recycle"]
BAND, COST = 0.01, 0.03

# Lean's own loop, after a delay at every 64th call. The delay is a chain of multiplications, `parameter` long.
DELAYED = """
#include <lean/lean.h>
static unsigned calls;
void drop(lean_object *root, size_t parameter) {
    if (++calls % 64 == 0)
        for (size_t step = 0, product = 3; step < parameter; step++) {
            product *= product;
            __asm__ volatile("" : "+r"(product));
        }
    if (root->m_rc == 1 || root->m_rc < 0) lean_dec_ref_cold(root);
}
"""


def library() -> Path:
    return find_lean().prefix / "src/lean"


def shown(found: Estimate) -> str:
    return f"{found.ratio:.3f} ({found.low:.3f} to {found.high:.3f})"


def estimates(table: pd.DataFrame) -> list[Estimate]:
    """Of each row but the baselines."""
    if (table["status"] != "ok").any():
        sys.exit(table[["strategy", "status", "detail"]].to_string())
    return [Estimate(row.ratio, row.ratio_low, row.ratio_high) for row in table.itertuples() if row.role != "baseline"]


def unpaired(baseline_s: list[float], times_s: list[float], comparisons: int) -> Estimate:
    """Welch's interval for the ratio, at the confidence of dropbench's."""
    logs, baseline_logs = np.log(times_s), np.log(baseline_s)
    test = stats.ttest_ind(logs, baseline_logs, equal_var=False)
    low, high = test.confidence_interval(1 - FALSE_RUN_RATE / comparisons)
    return Estimate(math.exp(logs.mean() - baseline_logs.mean()), math.exp(low), math.exp(high))


def rivals(options: argparse.Namespace) -> bool:
    """The rivals run the very libraries that dropbench preloads, and spend none of their time on checks."""
    command, folder = options.command or LONG, options.out / f"rivals-{time.time_ns()}"
    ask = ["time", command, *(f"-s{name}" for name in STRATEGIES), "-a", options.allocator, "--out", folder]
    ask += options.more
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "dropbench", *ask], cwd=library(), stdin=subprocess.DEVNULL, check=True)
    took_s, table = time.perf_counter() - started, dropbench.load(folder)
    ours = estimates(table)
    print(f"dropbench, {took_s:.0f} s, {table['workers'].max()} rounds: {', '.join(map(shown, ours))}")

    runtimes = [Runtime.at(find_lean().runtime)]
    loops = [None, *(resolve(Spec(name)) for name in STRATEGIES)]
    arms = [f"env LD_PRELOAD={preload(loop, allocator_of(options.allocator), runtimes)} {command}" for loop in loops]
    runs = max(3, round(took_s / table["wall_ns"].sum() * 1e9))
    widest, met = max(each.reach for each in ours), True
    for name, rival in {"hyperfine": by_hyperfine, "pyperf command": by_pyperf}.items():
        started = time.perf_counter()
        baseline_s, *others_s = rival(arms, runs, folder)
        theirs = [unpaired(baseline_s, times_s, len(others_s)) for times_s in others_s]
        looser = np.mean([each.reach for each in theirs]) / np.mean([each.reach for each in ours])
        print(f"{name}, {time.perf_counter() - started:.0f} s, {runs} runs each: {', '.join(map(shown, theirs))}")
        print(f"  {looser:.1f} times as wide")
        met &= looser >= 4
    return met and widest <= BAND and took_s <= 70


def by_hyperfine(arms: list[str], runs: int, folder: Path) -> list[list[float]]:
    results = folder / "hyperfine.json"
    ask = ["hyperfine", "--shell=none", "--style=none", f"--runs={runs}", f"--export-json={results}", *arms]
    subprocess.run(ask, cwd=library(), check=True, stderr=subprocess.DEVNULL)
    return [each["times"] for each in json.loads(results.read_bytes())["results"]]


def by_pyperf(arms: list[str], runs: int, folder: Path) -> list[list[float]]:
    """With no warm-up or calibration, so that all its time goes to values."""
    times_s = []
    for number, arm in enumerate(arms):
        results = folder / f"pyperf-{number}.json"
        shape = ["--processes=1", f"--values={runs}", "--warmups=0", "--loops=1", "--copy-env", "--quiet"]
        ask = [sys.executable, "-m", "pyperf", "command", *shape, f"--output={results}", "--", *shlex.split(arm)]
        subprocess.run(ask, cwd=library(), check=True, stdout=subprocess.DEVNULL)
        times_s.append(list(pyperf.Benchmark.load(str(results)).get_values()))
    return times_s


def delayed_loop(options: argparse.Namespace) -> str:
    """The spec of a loop that adds COST to the short command, found on the line through two trials."""
    source, trials = options.out / "delayed.c", (0, 3000)
    source.write_text(DELAYED)
    if options.delay:
        return f"{source}:parameter={options.delay},label=delayed"
    specs = [f"{source}:parameter={parameter}" for parameter in trials]
    table = dropbench.time(SHORT, specs, directory=library(), workers=10, out=options.out / "calibration", quiet=True)
    least, most = (each.ratio for each in estimates(table))
    return f"{source}:parameter={max(0, round(trials[1] * (1 + COST - least) / (most - least)))},label=delayed"


def labels(options: argparse.Namespace) -> bool:
    """Verdicts are read from the intervals, since dropbench itself would know the two labels for the same code."""
    strategies, pairs = ["lean:label=again", delayed_loop(options)], []
    for number in range(options.runs):
        folder, is_busy = options.out / f"labels-{number:02}", number % 2 == 1
        with busy_cores(2) if is_busy and not (folder / "summary.md").exists() else contextlib.nullcontext():
            if not (folder / "summary.md").exists():
                dropbench.time(SHORT, strategies, directory=library(), max_time=options.seconds, out=folder, quiet=True)
        table = dropbench.load(folder)
        again, delayed = estimates(table)
        pairs.append((again, delayed))
        load = "busy " if is_busy else "quiet"
        print(f"{load} {table['workers'].max():2} rounds: again {shown(again)}, delayed {shown(delayed)}", flush=True)
    false = sum(again.verdict(BAND) in ("faster", "slower") for again, _ in pairs)
    found = sum(delayed.verdict(BAND) == "slower" for _, delayed in pairs)
    cost = estimate(centre_of([math.log(delayed.ratio) for _, delayed in pairs]))
    print(f"{false} false verdicts in {len(pairs)} runs. The loop that takes {shown(cost)} is found in {found}.")
    return false <= len(pairs) / 20 and found >= 0.9 * len(pairs)


def bias(options: argparse.Namespace) -> bool:
    """They agree if the interval for the one ratio over the other holds 1."""
    met = True
    workloads = {
        "file": {"commands": MEDIUM, "directory": library(), "strategies": "recycle"},
        "hash-map": {"workloads": lean_sources()["hash-map"], "strategies": ["lean", "adaptive"]},
    }
    for name, workload in workloads.items():
        log_ratios = []
        for turns, rounds in ((True, options.runs // 2), (False, options.runs * 2)):
            folder = options.out / f"bias-{name}-{'default' if turns else 'sequence'}"
            table = dropbench.run(
                **workload, turns=turns, workers=rounds, allocator=options.allocator, out=folder, quiet=True
            )
            estimates(table)
            times_ns = dropbench.samples(folder).pivot(index="worker", columns="cell", values="elapsed_ns")
            log_ratios.append(np.log(times_ns[1] / times_ns[0]).tolist())
            way = "by turns" if read_run(folder).checks[0].command.turns else "one after another"
            each_s = table["elapsed_ns"][0] / 1e9
            found = estimate(centre_of(log_ratios[-1]))
            print(f"{name} {way}, {rounds} rounds of {each_s:.2f} s: {shown(found)}", flush=True)
        by_default, in_sequence = map(np.exp, log_ratios)
        gap = unpaired(in_sequence, by_default, 1)
        print(f"  the one over the other: {shown(gap)}")
        met &= gap.low <= 1 <= gap.high
    return met


def main() -> None:
    parts = {part.__name__: part for part in (rivals, labels, bias)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--out", type=lambda text: Path(text).absolute(), default="dropbench-runs/commands")
    parser.add_argument("--runs", type=int, default=20, help="runs for labels; it scales the rounds of bias")
    parser.add_argument("--seconds", type=float, default=60, help="the time limit of each run of labels")
    parser.add_argument("--allocator", default="mimalloc", help="a spec of mimalloc, for all parts but labels")
    parser.add_argument("--delay", type=int, help="for labels, the length of the delay, in place of finding it")
    parser.add_argument("--command", help="for rivals, in place of the 2 s file")
    options, more = parser.parse_known_args()
    options.more = more
    options.out.mkdir(parents=True, exist_ok=True)
    sys.exit(not parts[options.part](options))


if __name__ == "__main__":
    main()
