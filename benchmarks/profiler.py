"""The profiler's targets, on three files of Lean's library and three programs.

    python benchmarks/profiler.py shares FOLDER     the loop's share is within 2 points of perf's
    python benchmarks/profiler.py cost FOLDER       a 2 s command takes at most 20 s, and a longer one no more memory
    python benchmarks/profiler.py trust FOLDER      a replay predicts the sign of each effect over 2%

FOLDER keeps the executables, profiles and runs, so `trust` uses the profiles that `shares` took. Each prints a table,
and exits with 1 if it misses its target.
"""

import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import typer

import dropbench
from dropbench.kernels.lean.installation import find_lean
from dropbench.results.profile import LARGEST, PROFILE, SAMPLE, Profile, large_share
from dropbench.workloads.programs.catalog import lean_sources

FILES = ("Init/Data/List/Perm", "Lean/Meta/WHNF", "Init/Data/Int/Order")
PROGRAMS = {"hash-map": 300_000, "binary-trees": 450, "derivatives": 30_000}  # Each at its default argument.
LOOPS = ("deque", "prefetch", "adaptive")
LEAST_WEIGHT = 0.05  # A capture that stands for less of the time in cascades is not replayed.
MOST_POINTS, MOST_S, MOST_GROWTH, LEAST_EFFECT = 2, 20, 1.05, 0.02

app = typer.Typer(add_completion=False, help=__doc__)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def commands(folder: Path) -> dict[str, str]:
    lean, folder = find_lean(), folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    found = {Path(name).name: [lean.tool("lean"), "-j1", f"{lean.prefix}/src/lean/{name}.lean"] for name in FILES}
    for name, arg in PROGRAMS.items():
        source, executable = lean_sources()[name], folder / name
        if not executable.exists():
            lean.run("lean", f"--root={source.parent}", "-c", f"{executable}.c", source).check_returncode()
            lean.run("leanc", "-O3", "-DNDEBUG", "-o", executable, f"{executable}.c").check_returncode()
        found[name] = [str(executable), str(arg)]
    return {name: shlex.join(words) for name, words in found.items()}


def perf_share(command: str, data: Path) -> float:
    """Of all samples, the kernel's included."""
    record = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "5000", "-o", data, "--", *shlex.split(command)]
    subprocess.run(record, check=True, capture_output=True)
    report = ["perf", "report", "-q", "-i", data, "--stdio", "--sort", "symbol"]
    text = subprocess.run(report, check=True, capture_output=True, text=True).stdout
    return sum(map(float, re.findall(r"([\d.]+)%\s+\[\.\] (?:lean_dec_ref_cold|lean_del)", text))) / 100


@app.command()
def shares(folder: Path, runs: int = 3) -> None:
    """Each figure is a median over the runs, since one of under a second gives a share only to a point or so."""
    row("Command", "CPU time", "perf", "`profile`", "Difference, points", "Freeing", "Allocating", "Profiling takes")
    worst = 0.0
    for name, command in commands(folder).items():
        found = pd.DataFrame([both_shares(command, folder / f"{name}.profile") for _ in range(runs)]).median()
        points = 100 * (found["loop_share"] - found["perf_share"])
        worst = max(worst, abs(points))
        perf, loop, free, allocate = (f"{found[f'{each}_share']:.1%}" for each in ("perf", "loop", "free", "allocate"))
        cpu, took = (f"{seconds:.1f} s" for seconds in (found["cpu_ns"] / 1e9, found["took_s"]))
        row(name, cpu, perf, loop, f"{points:+.1f}", free, allocate, took)
    raise typer.Exit(bool(worst > MOST_POINTS))


def both_shares(command: str, out: Path) -> dict[str, float]:
    theirs, started = perf_share(command, out.with_name("perf.data")), time.perf_counter()
    found = dropbench.profile(command, out=out, quiet=True)
    figures = {name: value for name, value in found.items() if name.endswith(("_share", "_ns"))}
    return figures | {"perf_share": theirs, "took_s": time.perf_counter() - started}


def profile_cost(command: str, out: Path) -> tuple[float, int]:
    """The seconds that the command line takes, and the most memory that all its processes hold at once."""
    started, peak = time.perf_counter(), 0
    line = [sys.executable, "-m", "dropbench", "profile", command, "--out", str(out)]
    process = psutil.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"profiling {command} failed")
    return time.perf_counter() - started, peak


@app.command()
def cost(folder: Path) -> None:
    """The long command is one process that does ten times the work on a heap of the same size."""
    known = commands(folder)
    program = shlex.quote(str(folder.resolve() / "binary-trees"))
    cases = {"Perm": known["Perm"], "short": f"{program} 300", "long": f"{program} 3000"}
    row("Command", "CPU time", "Calls", "Profiling takes", "Peak memory", "Captures")
    costs = {}
    for name, command in cases.items():
        seconds, peak = costs[name] = profile_cost(command, out := folder / f"{name}.cost")
        found, stored = json.loads((out / PROFILE).read_text()), sum(file.stat().st_size for file in out.glob("*.npz"))
        cpu = f"{found['cpu_ns'] / 1e9:.1f} s"
        row(name, cpu, f"{found['calls']:,}", f"{seconds:.1f} s", f"{peak >> 20} MiB", f"{stored >> 10:,} KiB")
    raise typer.Exit(costs["Perm"][0] > MOST_S or costs["long"][1] > MOST_GROWTH * costs["short"][1])


def predicted(folder: Path, workers: int) -> "pd.Series[float]":
    """Each loop's effect on the whole run. The largest cascade stands for large ones, and the sample for the rest."""
    profile = Profile.model_validate_json((folder / PROFILE).read_bytes())
    large = large_share(profile.sizes)
    weights = pd.Series({str(folder / SAMPLE): 1 - large, str(folder / LARGEST): large})
    weights = weights[weights >= LEAST_WEIGHT]
    options = {"allocators": "malloc", "workers": workers, "budget_s": workers / 5, "instructions": False}
    out = folder / f"replay-{time.time_ns()}"
    table = dropbench.run(list(weights.index), ["lean", *LOOPS], out=out, quiet=True, **options)
    changes = table.pivot(index="strategy", columns="workload", values="ratio") - 1
    return (changes * weights).sum(axis=1) * (profile.loop_share + profile.free_share)


@app.command()
def trust(folder: Path, time_s: float = 30, workers: int = 8) -> None:
    """A `time` run that is already in the folder is used as it is."""
    row("Command", "Loop", "Predicted", "Measured", "Interval", "Sign")
    misses = 0
    for name, command in commands(folder).items():
        if not (timed := folder / f"{name}.time").exists():
            dropbench.time(command, LOOPS, out=timed, max_time_s=time_s, quiet=True)
        measured = dropbench.load(timed).set_index("strategy")
        expected = predicted(folder / f"{name}.profile", workers)
        for loop in LOOPS:
            effect, low, high = measured.loc[loop, ["ratio", "ratio_low", "ratio_high"]] - 1
            sign = "" if abs(effect) <= LEAST_EFFECT else "right" if expected[loop] * effect > 0 else "**wrong**"
            misses += "wrong" in sign
            row(name, f"`{loop}`", f"{expected[loop]:+.1%}", f"{effect:+.1%}", f"{low:+.1%} to {high:+.1%}", sign)
    raise typer.Exit(bool(misses))


if __name__ == "__main__":
    app()
