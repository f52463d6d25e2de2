"""Each shipped program as dropbench compiles it, against the same source as Lean compiles it.

    python benchmarks/programs.py speed [--allocator malloc|mimalloc]    at most 1.5 times Lean's time
    python benchmarks/programs.py compile                                at most 20 s, and not again
    python benchmarks/programs.py agree [--seeds FIRST END]              random programs match the interpreter

Both sides time one call of `run` after a first one, in alternating rounds on one core. The exit status is 1
if a target is missed or an answer differs.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

from checks.compiled_oracle import assert_random_programs_agree

from dropbench.harness.benches.program.bench import STACK_BYTES
from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.suite import Suite
from dropbench.harness.run.station import Station
from dropbench.kernels.catalog.allocators import ALLOCATORS
from dropbench.kernels.lean.installation import find_lean
from dropbench.workloads.programs.catalog import PROGRAMS, path_of

MAX_RATIO, MAX_COMPILE_S, ROUNDS = 1.5, 20, 7
FROM_LEAN = [name for name in PROGRAMS if path_of(name).with_suffix(".lean").exists()]

TIMING_MAIN = """
@[noinline] def timed (n : Nat) : IO Unit := do
  let started ← IO.monoNanosNow
  let answer ← IO.lazyPure fun _ => run n
  IO.println s!"{answer} {(← IO.monoNanosNow) - started}"

def main (args : List String) : IO Unit := args.forM fun arg => timed arg.toNat!
"""


def lean_executable(name: str, folder: Path) -> Path:
    source, lean = folder / "Program.lean", find_lean()
    text = path_of(name).with_suffix(".lean").read_text(encoding="utf-8")
    source.write_text(text.partition("def main")[0] + TIMING_MAIN, encoding="utf-8")
    lean.run("lean", f"--root={folder}", "-c", folder / "program.c", source).check_returncode()
    lean.run("leanc", "-O3", "-DNDEBUG", "-o", folder / name, folder / "program.c").check_returncode()
    return folder / name


def time_lean(executable: Path, arg: int) -> tuple[int, int]:
    """The answer, and the nanoseconds of the second run."""
    output = subprocess.run([executable, str(arg), str(arg)], capture_output=True, check=True).stdout
    answer, elapsed_ns = map(int, output.split()[-2:])
    return answer, elapsed_ns


def station_for(workload: str, allocator: str) -> Station:
    suite = Suite.of({"workloads": workload, "strategies": "dfs", "allocators": allocator})
    return Station(make_plan("run", suite, command="benchmark"), [0])


def speed(allocator: str, folder: Path) -> bool:
    threading.stack_size(STACK_BYTES)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"{'program':14} {'Lean, ms':>9} {'ours, ms':>9} {'ratio':>6}  on {allocator}")
    ratios = []
    for name in FROM_LEAN:
        executable, arg = lean_executable(name, folder), PROGRAMS[name].arg
        station = station_for(f"{name}:expect={time_lean(executable, arg)[0]}", allocator)
        station.compile()
        bench = station.subjects[0].prepare(folder).open()
        rounds = [(time_lean(executable, arg)[1], bench.sample(0)["elapsed_ns"]) for _ in range(ROUNDS)]
        theirs_ms, ours_ms = (statistics.median(times) / 1e6 for times in zip(*rounds, strict=True))
        ratios.append(statistics.median(ours / theirs for theirs, ours in rounds))
        print(f"{name:14} {theirs_ms:9.1f} {ours_ms:9.1f} {ratios[-1]:6.2f}", flush=True)
    return max(ratios) <= MAX_RATIO


def compile_times(folder: Path) -> bool:
    """The largest goes first, on an empty cache, and so pays for the runtime and the strategy too."""
    os.environ["DROPBENCH_CACHE"] = str(folder)
    print(f"{'program':14} {'first, s':>9} {'again, s':>9}  files written again")
    met = True
    for name in sorted(FROM_LEAN, key=lambda name: -path_of(name).stat().st_size):
        times, files = [], []
        for _ in range(2):
            started = time.perf_counter()
            station_for(name, "flat").compile()
            times.append(time.perf_counter() - started)
            files.append({(path, path.stat().st_ino) for path in folder.rglob("*")})
        print(f"{name:14} {times[0]:9.2f} {times[1]:9.2f}  {len(files[1] - files[0])}", flush=True)
        met &= times[0] <= MAX_COMPILE_S and files[0] == files[1]
    return met


def agree(seeds: range) -> bool:
    """The tests run the first few seeds of this."""
    assert_random_programs_agree(seeds)
    print(f"{len(seeds)} programs give the interpreter's answers and counts")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", choices=["speed", "compile", "agree"])
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 30), metavar=("FIRST", "END"))
    parser.add_argument("--allocator", choices=[name for name, each in ALLOCATORS.items() if each.real])
    options = parser.parse_args()
    allocator = options.allocator or "malloc"
    if os.environ.get("LD_PRELOAD", "") != (preload := " ".join(ALLOCATORS[allocator].preloads())):
        os.execve(sys.executable, sys.orig_argv, os.environ | {"LD_PRELOAD": preload})  # Lean's side inherits it.
    with tempfile.TemporaryDirectory(prefix="dropbench-programs-") as name:
        targets = {
            "speed": partial(speed, allocator, Path(name)),
            "compile": partial(compile_times, Path(name)),
            "agree": partial(agree, range(*options.seeds)),
        }
        sys.exit(not targets[options.target]())


if __name__ == "__main__":
    main()
