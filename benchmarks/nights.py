"""How well real nights tell a slower loop from an edited one, and how long they take. Exits with 1 on a miss.

Usage: python benchmarks/nights.py [small[=TRIES]] [large] [edits] [edits_under_load] [unchanged] [changed] [site]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from headline import busy_cores, main, within

from dropbench.results.history.folder import NIGHTS, read_history, start_history
from dropbench.results.history.night import Night, NightCase, NightCell, Reference

SMALL, LARGE = "tree:n=16K", "tree:n=1M,placement=shuffled"
# A heap that takes turns needs its own processor clock. That costs a microsecond, which would blur a small heap's 5%.
CLOCKS = {SMALL: "CLOCK_MONOTONIC", LARGE: "CLOCK_THREAD_CPUTIME_ID"}

# This is dfs, which then waits for a share of the time that it took. So its slowdown is known, whatever the host does.
# The stores never run. They only change the machine code, and move the loop within it.
LOOP = """
from time import {clock}

from dropbench.kernels.intrinsics.machine import extern, inline, load, stack_words, store
from dropbench.kernels.objects import NULL, children, decrement, is_last_reference, pop, push, release

clock_gettime = extern("clock_gettime")


@inline
def now_ns(clock):
    clock_gettime({clock}, clock)
    return load(clock) * 1_000_000_000 + load(clock + 8)


def drop(root, parameter):
    if parameter == 0:
        if not is_last_reference(root):
            return
    else:
{stores}
    clock = stack_words(2)
    started = now_ns(clock)
    dead, pending = root, NULL
    while True:
        for child in children(dead):
            if decrement(child):
                pending = push(pending, child)
        release(dead)
        if pending == NULL:
            break
        dead, pending = pop(pending)
    deadline = started + (now_ns(clock) - started) * {percent} // 100
    while now_ns(clock) < deadline:
        pass
"""


class Tonight(NamedTuple):
    status: int
    seconds: float
    cells: list[NightCell]


def night(history: Path, *options: str, **variables: str) -> Tonight:
    started, command = time.perf_counter(), [sys.executable, "-m", "dropbench", "nightly", "--history", history]
    done = subprocess.run([*command, *options], cwd=history.parent, env=os.environ | variables, capture_output=True)
    if done.returncode > 1:
        sys.exit(done.stdout.decode() + done.stderr.decode())
    seconds = time.perf_counter() - started
    return Tonight(done.returncode, seconds, [c for case in read_history(history).nights[-1].cases for c in case.cells])


def night_of_loop(history: Path, workload: str, *, percent: int = 100, edit: int = 1, seed: int = 0) -> Tonight:
    stores = "\n".join(f"        store(root + {24 * n}, parameter + {n})" for n in range(edit))
    history.with_name("mine.py").write_text(LOOP.format(percent=percent, stores=stores, clock=CLOCKS[workload]))
    tonight = night(history, "-w", workload, "-s", "mine.py", "--no-instructions", f"--seed={seed}")
    (cell,) = tonight.cells
    print(
        f"  {cell.verdict}: {cell.ratio} ({cell.low} to {cell.high}), {cell.workers} workers, {tonight.seconds:.1f} s"
    )
    return tonight


def slowed(workload: str, percent: int, tries: int) -> Iterator[bool]:
    """Each try is the second night of a history, with the placements that its own seed draws."""
    with tempfile.TemporaryDirectory() as name:
        night_of_loop(first := Path(name, "first"), workload)
        copies = (shutil.copytree(first, Path(name, str(n))) for n in range(tries))
        nights = [night_of_loop(copy, workload, percent=100 + percent, seed=n) for n, copy in enumerate(copies)]
    print(f"{percent}% slower on {workload}: the median night took {median(each.seconds for each in nights):.3g} s")
    yield within(f"  of {tries} nights, those that missed it", sum(each.status != 1 for each in nights), tries / 10)


def small(tries: int = 10) -> Iterator[bool]:
    return slowed(SMALL, 5, tries)


def large(tries: int = 10) -> Iterator[bool]:
    return slowed(LARGE, 10, tries)


def edits(tries: int = 20, *, under_load: bool = False) -> Iterator[bool]:
    with tempfile.TemporaryDirectory() as name:
        night_of_loop(history := Path(name, "history"), SMALL)
        with busy_cores(2) if under_load else nullcontext():
            nights = [night_of_loop(history, SMALL, edit=2 + n, seed=n) for n in range(tries)]
    verdicts = [each.cells[0].verdict for each in nights]
    yield within(f"of {tries} edits, those that left the machine code as it was", verdicts.count("same code"), 0)
    yield within("  those called faster or slower", verdicts.count("faster") + verdicts.count("slower"), 1)


def edits_under_load(tries: int = 10) -> Iterator[bool]:
    return edits(tries, under_load=True)


def unchanged() -> Iterator[bool]:
    with tempfile.TemporaryDirectory() as name:
        night(history := Path(name, "history"), "--workers", "1")
        yield within("an unchanged default night, s", night(history).seconds, 90)


def changed() -> Iterator[bool]:
    """Another level of optimisation stands for an upgrade of Numba: everything is compiled and counted again."""
    with tempfile.TemporaryDirectory() as name:
        night(history := Path(name, "history"), "--workers", "1", "--no-instructions")
        tonight = night(history, NUMBA_OPT="1")
    print(sorted(cell.verdict for cell in tonight.cells))
    yield within("a changed default night, s", tonight.seconds, 300)


def invented_night(number: int, random: np.random.Generator) -> Night:
    """Of 100 timelines. One workload in five takes a step some time in the year, and the CPU changes once."""
    cases = []
    for workload in range(50):
        is_step = workload % 5 == 0 and number == 7 * workload + 20
        cells = [
            NightCell(
                strategy=name,
                status="ok",
                elapsed_ns=2e5 * ratio,
                objects=65536,
                ratio=ratio,
                low=ratio / 1.01,
                high=ratio * 1.01,
                verdict="slower" if is_step else "same",
                reference=Reference(code="0", run="0"),
            )
            for name, ratio in zip(("dfs", "deque"), random.lognormal(0.1 if is_step else 0, 0.003, 2), strict=True)
        ]
        facts = {"allocator": "flat", "measure": "drop", "host": "runner", "code_hash": str(number)}
        conditions = {"cpu": "old" if number < 100 else "new"}
        cases.append(NightCase(workload=f"tree:n=64K,seed={workload}", conditions=conditions, cells=cells, **facts))
    added, commit = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number), random.bytes(20).hex()
    return Night(
        run=str(number),
        number=number,
        added=added,
        command="",
        commit=commit,
        dirty=False,
        noise_band=0.02,
        cases=cases,
    )


def site() -> Iterator[bool]:
    with tempfile.TemporaryDirectory() as name:
        folder, random = Path(name), np.random.default_rng(0)
        start_history(folder)
        for number in range(365):
            (folder / NIGHTS / f"{number}.json").write_text(invented_night(number, random).model_dump_json())
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "dropbench", "report", folder], check=True, stdout=subprocess.DEVNULL)
        yield within("the site of 365 nights of 100 timelines, s", time.perf_counter() - started, 20)
        yield within("  its index, MB", (folder / "index.html").stat().st_size / 1e6, 3)


if __name__ == "__main__":
    main(small, large, edits, edits_under_load, unchanged, changed, site)
