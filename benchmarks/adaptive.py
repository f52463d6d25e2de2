"""The adaptive loop against its targets: the tables under "Generated heaps" in docs/results.md.

Usage: python benchmarks/adaptive.py [scattered] [suite] [cached]    (with Lean and mimalloc installed)

The seed and the .olean files here played no part in tuning. Exits with 1 on a miss. A limit on
losses is missed when a whole interval lies past it.
"""

import statistics
import sys
from collections.abc import Iterator

import pandas as pd

import dropbench
from dropbench.harness.plan.suite import Suite
from dropbench.kernels.lean.installation import find_lean
from dropbench.workloads.spec import Spec

SEED = "2027"
ALLOCATORS = ["flat", "mimalloc", "malloc"]
SCATTERED = ["lean", "deque", "prefetch", "adaptive", "recycle", "floor"]
LOSS_LIMIT = 1.03


def show(table: pd.DataFrame, columns: list[str]) -> None:
    """Each candidate's ratio and interval, as Markdown."""
    rows = table[table["role"] == "candidate"]
    text = rows.apply(lambda row: f"{row.ratio:.2f} ({row.ratio_low:.2f} to {row.ratio_high:.2f})", axis=1)
    grid = rows.assign(text=text).pivot_table("text", "workload", columns, aggfunc="first", sort=False)
    names = [each if isinstance(each, str) else ", ".join(each) for each in grid.columns]
    print(f"\n| | {' | '.join(names)} |\n|---|{'---|' * len(names)}")
    for workload, row in grid.iterrows():
        print(f"| {workload} | {' | '.join(row)} |")


def losses(table: pd.DataFrame) -> tuple[str, bool]:
    ours = table[table["strategy"] == "adaptive"]
    sound = (ours["status"] == "ok").all() and (ours["ratio_low"] <= LOSS_LIMIT).all()
    return f"no loss past {LOSS_LIMIT}: the largest ratio is {ours['ratio'].max():.3f}", bool(sound)


def scattered() -> Iterator[tuple[str, bool]]:
    sources = {name: f"{name}:n=1M," for name in ("wide", "tree", "dag")}
    sources["Lean/Meta"] = f"{find_lean().prefix}/lib/lean/Lean/Meta:"
    heaps = [f"{source}placement=shuffled,seed={SEED},label={name}" for name, source in sources.items()]
    table = dropbench.run(heaps, SCATTERED, allocator="mimalloc", budget=2.5)
    for column in ("objects", "ns_per_object", "instructions_per_object", "ratio"):
        print(column, table.pivot_table(column, "workload", "strategy", sort=False).round(3), sep="\n")
    ratios = table.pivot_table("ratio", "workload", "strategy")
    over = {name: statistics.geometric_mean(ratios[name] / ratios["adaptive"]) for name in ratios}
    least = 1 / ratios["adaptive"].max()
    print(f"{1 / over['floor']:.2f} times the floor's time")
    yield f"{over['lean']:.1f}x over lean in geometric mean (5)", over["lean"] >= 5
    yield f"{least:.1f}x over lean at least (2)", least >= 2
    yield f"{over['deque']:.1f}x over the deque in geometric mean (2)", over["deque"] >= 2


def suite() -> Iterator[tuple[str, bool]]:
    tables = []
    for grid in Suite.read("default").grids():
        heaps = [
            f"{Spec.parse(text).with_value('seed', SEED)},label={text.replace(',', ' ')}" for text in grid.workloads
        ]
        options = {"allocator": ALLOCATORS, "measure": grid.measures, "budget": 2.5, "instructions": False}
        tables.append(dropbench.run(heaps, ["dfs", "adaptive"], **options))
    table = pd.concat(tables, ignore_index=True)
    show(table, ["allocator"])
    yield losses(table)


def cached() -> Iterator[tuple[str, bool]]:
    """Outside the targets: scattered heaps that fit in cache, where prefetching has the least to gain."""
    heaps = [f"{name}:n={n},placement=shuffled,seed={SEED}" for name in ("wide", "tree", "dag") for n in ("8K", "40K")]
    show(dropbench.run(heaps, ["dfs", "adaptive"], allocator=ALLOCATORS, budget=0.7, instructions=False), ["allocator"])
    yield from ()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scattered, suite, cached)}
    met = [each for name in sys.argv[1:] or parts for each in parts[name]()]
    print("", *(f"{'met' if each else 'MISSED'}: {name}" for name, each in met), sep="\n")
    sys.exit(not all(each for _, each in met))
