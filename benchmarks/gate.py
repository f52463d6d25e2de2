"""What the gate catches, and what it costs.

    python benchmarks/gate.py mutants LOG [--seconds N]    judge each mutant of the shipped strategies
    python benchmarks/gate.py export                       the gate adds at most 5 s to a first export

`mutants` keeps its verdicts in LOG, and goes on from there when it is run again. It lists the mutants that were
accepted, since only reading one can tell whether it is right. Both need Lean, and `mutants` needs mimalloc 3.
`export` exits with 1 on a miss.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from checks.mutants import c_mutants, python_mutants, verdicts

from dropbench.kernels.toolchain.cache import digest

MAX_ADDED_S, TRIES = 5, 2

# What `export` does, apart from the gate.
WITHOUT_GATE = """
import sys
from pathlib import Path
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.lean.export import write_object
from dropbench.kernels.lean.installation import find_lean
from dropbench.workloads.spec import Spec
write_object(resolve(Spec.parse(sys.argv[1])), find_lean(), Path(sys.argv[2]))
"""


def mutants(log: Path, seconds: float) -> None:
    every = {digest(mutant.strategy, mutant.text): mutant for mutant in (*python_mutants(), *c_mutants())}
    known = dict(map(json.loads, log.read_text().splitlines())) if log.exists() else {}
    waiting = sorted(every.keys() - known)  # By digest, so that those judged so far are a fair sample.
    deadline = time.monotonic() + seconds
    for key, verdict in zip(waiting, verdicts([every[key] for key in waiting]), strict=True):
        known[key] = verdict
        with log.open("a") as file:
            print(json.dumps([key, verdict]), file=file)
        if time.monotonic() > deadline:
            break
    for key, mutant in every.items():
        if known.get(key) == "accepted":
            print(f"accepted: {mutant}")
    for verdict, count in Counter(known.get(key, "not yet judged") for key in every).most_common():
        print(f"{count:5} {verdict}")


def export() -> bool:
    def seconds(*arguments: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            started, environment = time.perf_counter(), os.environ | {"DROPBENCH_CACHE": folder}
            subprocess.run(
                [sys.executable, *arguments, f"{folder}/loop.o"], env=environment, check=True, stdout=subprocess.DEVNULL
            )
            return time.perf_counter() - started

    met = True
    for name in ("adaptive", "recycle"):
        pairs = [
            (seconds("-c", WITHOUT_GATE, name), seconds("-m", "dropbench", "export", name, "-o")) for _ in range(TRIES)
        ]
        without, whole = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name}: {whole:.1f} s from an empty cache, of which the gate adds {whole - without:.1f} s")
        met &= whole - without <= MAX_ADDED_S
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    judging = commands.add_parser("mutants")
    judging.add_argument("log", type=Path)
    judging.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    commands.add_parser("export")
    arguments = parser.parse_args()
    if arguments.command == "mutants":
        mutants(arguments.log, arguments.seconds)
    elif not export():
        sys.exit(1)


if __name__ == "__main__":
    main()
