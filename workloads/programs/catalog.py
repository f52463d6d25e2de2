"""The programs that have names, and the keys of any program as a workload."""

from pathlib import Path
from typing import NamedTuple

from dropbench.workloads.spec import Key, Spec, whole

FOLDER = Path(__file__).parent
DEFAULT_ENTRY = "run"


class Shipped(NamedTuple):
    summary: str
    arg: int  # The default, at which a run takes some tens of milliseconds.


# Each is NAME.ir here, with underscores for hyphens. Where there is a NAME.lean, it was exported from that.
PROGRAMS = {
    "binary-trees": Shipped("builds, walks and drops complete trees", 45),
    "map-filter": Shipped("maps and filters a list of pairs", 50_000),
    "merge-sort": Shipped("Lean's List.mergeSort, on random numbers", 50_000),
    "quicksort": Shipped("Lean's Array.qsort, on random records", 100_000),
    "tree-map": Shipped("builds and drops a Std.TreeMap with random keys", 25_000),
    "hash-map": Shipped("builds and drops a Std.HashMap with random keys", 100_000),
    "derivatives": Shipped("differentiates formulas that share their parts", 4000),
    "constants": Shipped("returns unchanging grammar rules; for closed-terms and ground", 200_000),
    "temporaries": Shipped("passes short-lived objects to callees; for stack-promote and devirtualize", 500_000),
    "scratch": Shipped("gives each request a scratch record; for uncount and free-locals", 1_000_000),
    "side-exits": Shipped("guards each field that it loads; for refcount-pairs and sink", 30_000),
}


def spelt(name: str) -> str:
    """A shipped program's name as we write it. Users may write any letter case, and underscores for hyphens."""
    return name.lower().replace("_", "-")


def shipped_name(name: str) -> str | None:
    """The name in PROGRAMS that a user means."""
    return spelt(name) if spelt(name) in PROGRAMS else None


def path_of(name: str) -> Path:
    """The file of a shipped program, or else the file that `name` is the path of."""
    shipped = shipped_name(name)
    return FOLDER / f"{shipped.replace('-', '_')}.ir" if shipped else Spec(name).path


def lean_sources() -> dict[str, Path]:
    """The shipped programs that `dropbench lean` can build, by name."""
    return {spelt(path.stem): path for path in sorted(FOLDER.glob("*.lean"))}


def program_keys(name: str = "") -> dict[str, Key]:
    """Only a shipped program has a default `arg`."""
    shipped = PROGRAMS.get(shipped_name(name) or "")
    return {
        "entry": Key(DEFAULT_ENTRY, str, "the function to run, from a number to a number"),
        "arg": Key(shipped and shipped.arg, whole(0, 2**63 - 1), "its argument"),
        "expect": Key(None, whole(0, 2**64 - 1), "the answer, if you know it"),
        "heap": Key(1 << 30, whole(1 << 20, 1 << 38), "the most bytes that it may hold"),
    }
