"""The figures of docs/nightly.md. Run it on a quiet machine.

    python benchmarks/history.py record DIR NIGHTS   add real nights of unchanged code to a history
    python benchmarks/history.py detect DIR          power and false alarms, with that history's noise
    python benchmarks/history.py slowed              slow a kernel between nights, and between runs
    python benchmarks/history.py site                render 365 nights of 100 cases

Each but the first exits 1 if it misses its target.
"""

import math
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from dropbench.harness.cli.nightly import NIGHTLY_WORKERS
from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.suite import Suite
from dropbench.harness.run.launch import execute
from dropbench.harness.run.progress import Progress
from dropbench.kernels.strategies import dfs
from dropbench.results.history.changes import Reading, fit
from dropbench.results.history.folder import NIGHTS, add_night, read_history, start_history
from dropbench.results.history.night import Night, NightCase, NightCell
from dropbench.results.records import OK, Settings

WORKLOADS = ["wide:n=16K", "list:n=16K", "tree:n=16K", "dag:n=16K", "mix:n=16K", "tree:n=64K,placement=shuffled"]
BAND = Settings().noise_band

app = typer.Typer(help=__doc__, add_completion=False, rich_markup_mode=None)


def dropbench(*words: object) -> tuple[int, str]:
    """The exit code, and the answer's first line."""
    done = subprocess.run([sys.executable, "-m", "dropbench", *map(str, words)], capture_output=True, text=True)
    return done.returncode, (done.stdout or done.stderr).partition("\n")[0]


@app.command()
def record(folder: Path, nights: int) -> None:
    start_history(folder)
    suite = Suite.of({"workloads": WORKLOADS, "workers": NIGHTLY_WORKERS, "instructions": False})
    for _ in range(nights):
        with tempfile.TemporaryDirectory() as out:
            run = execute(make_plan("nightly", suite, command="record"), Path(out), Progress(quiet=True))
            add_night(read_history(folder), run)


class Noise:
    """Real nights, dealt out again. A case takes the size of its noise from one real series, and the
    shape from all of them, since one series has too few nights to show a tail."""

    def __init__(self, folder: Path) -> None:
        table = read_history(folder).table().assign(log=lambda rows: np.log(rows["ratio"]))
        logs = table.groupby(["workload", "strategy"])["log"]
        self.sizes, own, nights = logs.std(), logs.transform("std"), logs.transform("size")
        shape = (table["log"] - logs.transform("mean")) / own * np.sqrt(nights / (nights - 1))
        self.pool = np.column_stack([shape, table["error"] / own])
        self.random = np.random.default_rng(0)

    def steps(self, size: float, levels: list[float]) -> list[int]:
        """The nights on which a step is confirmed."""
        drawn = self.random.choice(self.pool, len(levels)) * size
        readings = [
            Reading(level + noise, error, BAND) for level, (noise, error) in zip(levels, drawn.tolist(), strict=True)
        ]
        return [step.confirmed for step in fit(readings).steps]


@app.command()
def detect(folder: Path, histories: int = 100, trials: int = 400) -> None:
    noise, step = Noise(folder), math.log(1.05)
    report = pd.DataFrame({"noise": noise.sizes})
    for before in (5, 10, 30):
        levels = [0.0] * before + [step] * 2
        found = [np.mean([before + 1 in noise.steps(size, levels) for _ in range(trials)]) for size in noise.sizes]
        report[f"found after {before} nights"] = found
    print(
        report.to_string(float_format="{:.1%}".format), report.mean().to_string(float_format="{:.1%}".format), sep="\n"
    )
    sizes = np.resize(noise.sizes, 40)
    alarms = np.array([sum(len(noise.steps(size, [0.0] * 100)) for size in sizes) for _ in range(histories)])
    print(f"False alarms in 100 nights of 40 cases: mean {alarms.mean():.2f}, most {alarms.max()}, ", end="")
    print(f"over one in {(alarms > 1).sum()} of {histories} histories")
    sys.exit(int(report["found after 30 nights"].mean() < 0.95 or alarms.mean() > 1))


@app.command()
def slowed() -> None:
    """The slow loop is dfs with a second, idle pass over each object's fields."""
    fast = Path(dfs.__file__).read_text()
    idle = "        for child in children(dead):\n            if child == _parameter + 2:\n                return\n"
    slow = fast.replace("        release(dead)\n", idle + "        release(dead)\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kernel = folder / "mine.py"
        options = ["-w", "tree:n=16K", "-s", "dfs", "-s", f"{kernel}:label=mine", "--workers", 10, "--no-instructions"]
        codes = []
        for number, source in enumerate([fast] * 3 + [slow] * 3):
            kernel.write_text(source)
            code, line = dropbench(
                "nightly", *options, "--history", folder / "history", "--out", folder / f"night-{number}"
            )
            print(f"night {number + 1}, exit {code}: {line}")
            codes.append(code)
        for run, source in (("a", fast), ("b", fast + "# The same loop.\n"), ("c", slow)):
            kernel.write_text(source)
            dropbench("run", *options, "--out", folder / run)
        for before, after in (("night-1", "night-2"), ("night-2", "night-3"), ("a", "b"), ("b", "c")):
            code, line = dropbench("compare", folder / before, folder / after)
            print(f"compare {before} {after}, exit {code}: {line}")
            codes.append(code)
    sys.exit(int(codes != [0, 0, 0, 0, 1, 0, 0, 1, 0, 1]))


def invented_night(number: int, random: np.random.Generator) -> Night:
    """Of 100 cases. One in five takes a step some time in the year, and the CPU changes once."""
    cases = []
    for workload in range(50):
        step = 0.1 * (workload % 5 == 0 and number > 7 * workload + 30)
        ratios = np.exp(random.normal(step, 0.01, 2))
        cells = [
            NightCell(
                strategy=name, status=OK, elapsed_ns=2e5 * ratio, objects=65536, ratio=ratio, error=0.008, workers=20
            )
            for name, ratio in zip(("dfs", "deque"), ratios.tolist(), strict=True)
        ]
        facts = {"allocator": "flat", "measure": "drop", "host": "runner", "code_hash": str(number)}
        conditions = {"cpu": "old" if number < 100 else "new"}
        control_ns = random.lognormal(12, 0.05)
        cases.append(
            NightCase(
                workload=f"tree:n=64K,seed={workload}",
                conditions=conditions,
                control_ns=control_ns,
                cells=cells,
                **facts,
            )
        )
    added = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)
    return Night(
        run=str(number),
        added=added,
        command="invented",
        commit=random.bytes(20).hex(),
        dirty=False,
        noise_band=BAND,
        cases=cases,
    )


@app.command()
def site(folder: Path | None = None) -> None:
    """Timed from before the drawing libraries are imported."""
    with tempfile.TemporaryDirectory() as name:
        folder, random = folder or Path(name), np.random.default_rng(0)
        start_history(folder)
        for number in range(365):
            (folder / NIGHTS / f"{number}.json").write_text(invented_night(number, random).model_dump_json())
        start = time.perf_counter()
        from dropbench.reports.history.site import write_site

        megabytes = write_site(read_history(folder))[1].stat().st_size / 1e6
        seconds = time.perf_counter() - start
    print(f"365 nights of 100 cases: {seconds:.1f} s, with an index of {megabytes:.2f} MB")
    sys.exit(int(seconds > 20 or megabytes > 3))


if __name__ == "__main__":
    app()
