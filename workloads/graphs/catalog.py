"""The workloads that have names, and their keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dropbench.workloads.spec import Key, one_of, share, whole

_SEED = Key(0, whole(0, 2**63 - 1), "seed of the shape and the placement")
_PLACEMENTS = ("sequential", "aged", "shuffled")

FILE_KEYS = {
    "placement": Key("captured", one_of("captured", *_PLACEMENTS), "captured, sequential, aged or shuffled"),
    "seed": _SEED,
}
GENERATOR_KEYS = {
    "n": Key(1 << 16, whole(1, 1 << 30), "objects, about"),
    "placement": Key("sequential", one_of(*_PLACEMENTS), "sequential, aged or shuffled"),
    "seed": _SEED,
    "cascade": Key(None, whole(1, 1 << 30), "objects freed per root (for mix, at most); all by default"),
    "surviving": Key(0.0, share, "share of objects that are also held from outside"),
    "persistent": Key(0.0, share, "share of objects with count 0"),
    "atomic": Key(0.0, share, "share of objects shared between threads"),
}


class NamedGraph(NamedTuple):
    summary: str
    noun: str  # What a sentence calls it.
    own_keys: Mapping[str, Key] = {}


GENERATORS = {
    "wide": NamedGraph("an array of small objects", "array"),
    "list": NamedGraph("a linked list", "list"),
    "tree": NamedGraph("a complete tree", "tree", {"arity": Key(2, whole(1, 1 << 30), "children per node")}),
    "dag": NamedGraph(
        "a tree with shared nodes", "DAG", {"sharing": Key(1, whole(1, 64), "extra references per node")}
    ),
    "mix": NamedGraph("every kind of object, in the shares and cascade sizes of the Lean elaborator", "Lean-like mix"),
}
# Each is captures/NAME.npz. captures/README.md gives the command that made it.
CAPTURES = {
    "elaborator": NamedGraph("a sample of what Lean's elaborator freed, replayed from the cache", "Lean's elaborator")
}
NAMED_GRAPHS = GENERATORS | CAPTURES


def capture_path(name: str) -> Path:
    return Path(__file__).with_name("captures") / f"{name}.npz"
