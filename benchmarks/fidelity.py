"""Does the Numba model say anything about Lean's C++? Prints the fidelity table of docs/results.md.

Usage: python benchmarks/fidelity.py    (with Lean and mimalloc installed). Exits with 1 on a miss.
"""

import statistics
import sys

import pandas as pd

import dropbench
from dropbench.kernels.lean.installation import find_lean

REAL = ["mimalloc", "malloc"]
OPTIONS = {"budget": 2.5, "instructions": False}

sources = {name: f"{name}:n=1M," for name in ("wide", "list", "tree", "dag", "mix")}
sources["Init/Data/List"] = f"{find_lean().prefix}/lib/lean/Init/Data/List:"
heaps = [
    f"{source}placement={placement},label={name} {placement}"
    for name, source in sources.items()
    for placement in ("sequential", "shuffled")
]
churned = "tree:n=256K,cascade=32K,label=tree churn"

drops = pd.concat(
    [
        dropbench.run(heaps, ["dfs", "deque"], **OPTIONS),
        dropbench.run(heaps, ["dfs", "deque", "lean"], allocator=REAL, **OPTIONS),
    ]
)
churn = dropbench.run(churned, ["dfs", "deque"], allocator=["flat", *REAL], measure="churn", **OPTIONS)
cells = pd.concat([drops, churn]).set_index(["workload", "allocator", "strategy"])


def against_lean(workload: str, allocator: str) -> float:
    return 1 / cells["ratio"].get((workload, allocator, "lean"), float("nan"))


def verdict(workload: str, allocator: str) -> str:
    return cells["verdict"][workload, allocator, "deque"]


print("| Heap | dfs / lean, mimalloc | dfs / lean, malloc | deque / dfs, flat | mimalloc | malloc |")
print("|---|---:|---:|---|---|---|")
workloads = list(drops["workload"].unique())
for workload in [*workloads, "tree churn"]:
    leans = [f"{against_lean(workload, allocator):.2f}".replace("nan", "") for allocator in REAL]
    deques = [f"{cells['ratio'][workload, each, 'deque']:.2f} {verdict(workload, each)}" for each in ["flat", *REAL]]
    print(f"| {' | '.join([workload, *leans, *deques])} |")
ratios = [[against_lean(workload, allocator) for workload in workloads] for allocator in REAL]
means = list(map(statistics.geometric_mean, ratios))
print(f"| Geometric mean | {means[0]:.2f} | {means[1]:.2f} | | | |\n")
print(churn[["allocator", "strategy", "build_ns", "walk_ns", "drop_ns"]].to_string(index=False))

opposite = [each for each in workloads if {verdict(each, "flat"), verdict(each, "mimalloc")} == {"faster", "slower"}]
met = {
    "dfs within 10% of lean in geometric mean": all(abs(mean - 1) <= 0.1 for mean in means),
    "dfs within 20% of lean on each heap": all(abs(ratio - 1) <= 0.2 for each in ratios for ratio in each),
    "no verdict on flat opposite to mimalloc's": not opposite,
    "churn under malloc shows the deque's loss": verdict("tree churn", "malloc") == "slower",
}
print(*(f"{'met' if each else 'MISSED'}: {name}" for name, each in met.items()), sep="\n")
sys.exit(not all(met.values()))
