"""What `recycle` does to Lean: the figures under "Making Lean faster" in docs/results.md. Exits with 1 on a miss.

    python benchmarks/recycle.py files        files of Lean's library that it was not tuned on, by turns
    python benchmarks/recycle.py sequential   the same files, one run after another
    python benchmarks/recycle.py malloc       three of them on glibc's malloc
    python benchmarks/recycle.py lake         a build of several modules on all cores
    python benchmarks/recycle.py programs     the shipped Lean programs, beside adaptive and the deque
    python benchmarks/recycle.py parts        what each part of it contributes
    python benchmarks/recycle.py safety       .olean files, heartbeats, and many short-lived threads. Nothing is timed

Runs are kept in --out, so a part that is stopped goes on where it was.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from commands import estimates, library, shown

import dropbench
from dropbench.kernels.lean.installation import find_lean
from dropbench.results.statistics import centre_of, estimate
from dropbench.workloads.programs.catalog import lean_sources

# Chosen for being unlike each other and taking a few seconds at most, before any was timed with `recycle`.
FILES = [
    "Init/Control/Lawful/Instances",
    "Init/Omega/IntList",
    "Lean/Compiler/LCNF/CSE",
    "Lean/Elab/Quotation/Precheck",
    "Std/Data/DHashMap/Internal/AssocList/Basic",
    "Std/Sat/AIG/Basic",
    "Std/Tactic/BVDecide/LRAT/Parser",
    "Std/Time/Date/PlainDate",
]
TUNED_ON = "Init/Data/List/Perm"
TASKS = Path(__file__).with_name("checks") / "tasks.lean"
LAKEFILE = 'name = "work"\ndefaultTargets = ["Work"]\n[[lean_lib]]\nname = "Work"\nglobs = ["Work.+"]\n'
MOST_TIME, MOST_MEMORY, MOST_OVER_ADAPTIVE = 0.95, 1.03, 1.02

_DFS = "from dropbench.kernels.strategies.dfs import drop\n"
_BINS = "from dropbench.kernels.strategies.recycle.bins import allocate, deallocate, give_back\n"
_NO_BINS = """
from dropbench.kernels.objects import allocate_block, free_block
def allocate(size): return allocate_block(size)
def deallocate(block, size): free_block(block)
def give_back(): pass
"""
PARTS = {
    "no_protector_or_jumps": _DFS + _NO_BINS,
    "short_loop": "from dropbench.kernels.strategies.recycle.loop import drop\n" + _NO_BINS,
    "bins": _DFS + _BINS,
}


def timed(options: argparse.Namespace, files: list[str], strategies: list[str], **how: object) -> pd.DataFrame:
    commands = [f"lean -j1 {name}.lean" for name in files]
    how = {"allocator": options.allocator, "workers": options.rounds, "out": options.out / options.part} | how
    return dropbench.time(commands, strategies, directory=library(), **how)


def by_file(table: pd.DataFrame) -> tuple[float, bool]:
    """Prints a row for each file. Gives the geometric mean, and whether no file is slower or much larger."""
    found, memory = estimates(table), table["peak_rss_bytes"].to_numpy(float)
    growth = memory[1::2] / memory[::2]
    for stock, ratio, grown in zip(table.iloc[::2].itertuples(), found, growth, strict=True):
        print(f"| `{stock.workload.split()[-1]}` | {stock.elapsed_ns / 1e9:.2f} s | {shown(ratio)} | {grown:.3f} |")
    rounds = dropbench.samples(table.attrs["folder"]).pivot_table("elapsed_ns", ["worker", "case"], "cell")
    mean = estimate(centre_of(np.log(rounds[1] / rounds[0]).groupby("worker").mean()))
    print(f"| Geometric mean | | {shown(mean)} | {np.exp(np.log(growth).mean()):.3f} |")
    return mean.ratio, max(each.ratio for each in found) < 1 and growth.max() <= MOST_MEMORY


def files(options: argparse.Namespace) -> bool:
    mean, is_harmless = by_file(timed(options, FILES, ["recycle"]))
    return mean <= MOST_TIME and is_harmless


def sequential(options: argparse.Namespace) -> bool:
    return by_file(timed(options, FILES, ["recycle"], turns=False))[0] <= MOST_TIME


def malloc(options: argparse.Namespace) -> bool:
    return by_file(timed(options, FILES[2::2], ["recycle"], allocator="malloc"))[0] <= 1


def lake(options: argparse.Namespace) -> bool:
    """The project's modules are copies of four of the files."""
    project = options.out / "project"
    (project / "Work").mkdir(parents=True, exist_ok=True)
    (project / "lakefile.toml").write_text(LAKEFILE)
    for name in [*FILES[2:4], *FILES[6:]]:
        shutil.copy(library() / f"{name}.lean", project / "Work")
    how = {"prepare": "rm -rf .lake/build", "copy_project": True, "directory": project, "out": options.out / "lake"}
    table = dropbench.time("lake build", "recycle", allocator=options.allocator, workers=options.rounds, **how)
    (ratio,) = estimates(table)
    print(f"{table['elapsed_ns'][0] / 1e9:.2f} s, {shown(ratio)}")
    return ratio.high < 1


def programs(options: argparse.Namespace) -> bool:
    how = {"allocator": options.allocator, "workers": options.rounds, "out": options.out / "programs"}
    table = dropbench.run(list(lean_sources().values()), ["lean", "adaptive", "recycle", "deque"], **how)
    rounds = dropbench.samples(table.attrs["folder"]).pivot_table("elapsed_ns", ["case", "worker"], "cell")
    found, worst = estimates(table), 0.0
    for case, name in enumerate(lean_sources()):
        between = estimate(centre_of(np.log(rounds.loc[case][2] / rounds.loc[case][1])))
        ratios = " | ".join(f"{each.ratio:.3f}" for each in found[3 * case :][:3])
        print(f"| `{name}` | {ratios} | {shown(between)} |")
        worst = max(worst, between.ratio)
    return worst <= MOST_OVER_ADAPTIVE


def parts(options: argparse.Namespace) -> bool:
    for name, text in PARTS.items():
        (options.out / f"{name}.py").write_text(text)
    table = timed(options, [TUNED_ON], [*(f"{options.out / name}.py" for name in PARTS), "recycle"])
    for name, ratio in zip([*PARTS, "recycle"], estimates(table), strict=True):
        print(f"| {name} | {shown(ratio)} |")
    return True


def safety(options: argparse.Namespace) -> bool:
    exported, program = options.out / "recycle.so", options.out / "tasks"
    export = [sys.executable, "-m", "dropbench", "export", "recycle", "-a", options.allocator, "-o", exported]
    subprocess.run(export, check=True)

    def compiled(name: str, preload: str) -> tuple[float, list[bytes]]:
        """The heartbeats of all its commands, and each part of its .olean."""
        traced = ["-DElab.async=false", "-Dtrace.profiler=true", "-Dtrace.profiler.useHeartbeats=true"]
        command = ["lean", *traced, "-Dtrace.profiler.threshold=100000", "-o", options.out / "module.olean", name]
        environment = os.environ | {"LD_PRELOAD": preload}
        trace = subprocess.run(command, cwd=library(), env=environment, capture_output=True, check=True).stdout
        heartbeats = sum(map(float, re.findall(rb"^\[Elab\.command\] \[([\d.]+)\]", trace, re.MULTILINE)))
        return heartbeats, [part.read_bytes() for part in sorted(options.out.glob("module.olean*"))]

    same_files = 0
    for name in FILES:  # The elaborator's caches are keyed by address, so two stock runs differ a little too.
        stock, again, ours = (compiled(f"{name}.lean", preload) for preload in ("", "", str(exported)))
        same_files += ours[1] == stock[1]
        print(f"{name}: {stock[0]:,.0f} heartbeats; again {again[0] - stock[0]:+,.0f}; ours {ours[0] - stock[0]:+,.0f}")
    print(f"{same_files} of {len(FILES)} files give the same .olean files.")

    lean = find_lean()
    lean.run("lean", f"--root={TASKS.parent}", f"--c={program}.c", TASKS).check_returncode()
    lean.run("leanc", "-O3", f"{program}.c", "-o", program).check_returncode()
    peaks = []
    for threads, runs in [(400, 200), (20_000, 1)]:  # `estimates` stops at a run whose output is not the stock run's.
        how = {"allocator": options.allocator, "workers": runs, "turns": False, "out": options.out / str(threads)}
        table = dropbench.time(f"{program} {threads // 8}", "recycle", **how)
        estimates(table)
        peaks.append(table["peak_rss_bytes"].to_numpy(float) / 2**20)
        print(f"{threads:,} threads, right in {runs} rounds: {peaks[-1][0]:.1f} MiB stock, {peaks[-1][1]:.1f} MiB ours")
    return same_files == len(FILES) and peaks[1][1] < 2 * peaks[0][1]


def main() -> None:
    known = {part.__name__: part for part in (files, sequential, malloc, lake, programs, parts, safety)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=known)
    parser.add_argument("--out", type=lambda text: Path(text).absolute(), default="dropbench-runs/recycle")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--allocator", default="mimalloc", help="a spec of mimalloc 3, or for programs any real one")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    sys.exit(not known[options.part](options))


if __name__ == "__main__":
    main()
