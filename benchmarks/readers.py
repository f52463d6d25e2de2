"""How fast heaps are read. Exits with 1 if any .olean case is under a million objects a second.

Usage: python benchmarks/readers.py    (with `lean` on PATH)
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from dropbench.workloads.graphs.graph import Graph
from dropbench.workloads.graphs.readers.files import read_graph
from dropbench.workloads.graphs.readers.python_objects import graph_from_objects
from dropbench.workloads.graphs.readers.saved import save_graph

OLEAN_TARGET = 1e6
ROWS = 1 << 20
SMALL_FILES = 500
REPEATS = 3


def measure(name: str, read: Callable[[], Graph]) -> float:
    """Print one row of the table, and return its objects per second."""
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        objects = len(read())
        seconds.append(time.perf_counter() - start)
    rate = objects / statistics.median(seconds)
    print(f"| {name} | {objects:,} | {rate / 1e6:.1f} |", flush=True)
    return rate


def olean_cases(scratch: Path) -> dict[str, Path]:
    library = Path(subprocess.check_output(["lean", "--print-prefix"], text=True).strip(), "lib", "lean")
    modules = sorted(library.rglob("*.olean"), key=lambda path: path.stat().st_size)
    for number, path in enumerate(modules[:SMALL_FILES]):
        shutil.copy(path, scratch / f"{number}.olean")
    return {
        "`Prelude.olean`": library / "Init" / "Prelude.olean",
        "`Prelude.olean.private`, with its earlier parts": library / "Init" / "Prelude.olean.private",
        f"Lean's library, {len(modules):,} files": library,
        f"Its {SMALL_FILES} smallest files": scratch,
    }


def measure_other_formats(scratch: Path) -> None:
    plain, full, saved = scratch / "plain.csv", scratch / "full.csv", scratch / "saved.npz"
    plain.write_text("parent,child\n" + "".join(f"n{i // 2},n{i}\n" for i in range(2, ROWS)))
    full.write_text(
        "parent,child,kind,size,count,address\n,n1,constructor,32,1,0x20\n"
        + "".join(f"n{i // 2},n{i},constructor,32,1,{32 * i:#x}\n" for i in range(2, ROWS))
    )
    save_graph(read_graph(plain), saved)
    measure("Edge list of a tree, two columns", partial(read_graph, plain))
    measure("The same with all six columns", partial(read_graph, full))
    measure("The same as a saved graph", partial(read_graph, saved))
    records = [[float(i)] for i in range(ROWS // 2)]
    measure("Python lists of one float", partial(graph_from_objects, records))


def main() -> int:
    if not shutil.which("lean"):
        sys.exit("this benchmark reads Lean's library; install Lean 4 and put `lean` on PATH")
    print("| Input | Objects | Million objects a second |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        cases = olean_cases(Path(folder))
        slowest = min(measure(name, partial(read_graph, path)) for name, path in cases.items())
        measure_other_formats(Path(folder))
    return int(slowest < OLEAN_TARGET)


if __name__ == "__main__":
    sys.exit(main())
