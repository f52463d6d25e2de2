"""Programs that several test files share."""

from pathlib import Path

from dropbench.workloads.ir.text.parser import read
from dropbench.workloads.programs.catalog import path_of

FEATURES = read(Path(__file__).parents[1] / "workloads" / "ir" / "features.ir")

# What Lean itself prints for each shipped source: (argument, answer).
LEAN_ANSWERS = {
    "binary-trees": (4, 2523),
    "map-filter": (40, 5751311),
    "merge-sort": (200, 341185478),
    "quicksort": (200, 528036143),
    "tree-map": (60, 894673982),
    "hash-map": (100, 520),
    "derivatives": (6, 4419),
}


def shipped(name):
    return read(path_of(name))


def nested(depth):
    """`run n` counts n down through this many nested cases, and gives the depth that it reached."""
    lines = ["def run (n0 : u64) : u64 :=", " let one : u64 := 1"]
    for level in range(depth):
        lines += (
            " " * (level + 1) + line
            for line in (
                f"case n{level} : u64 of",
                "zero[0] ->",
                f" let level : u64 := {level}",
                " ret level",
                "default ->",
                f" let n{level + 1} : u64 := UInt64.sub n{level} one",
            )
        )
    return "\n".join([*lines, " " * (depth + 1) + f"ret n{depth}"])


def branches(count):
    """Branches in a row. Each yields a fresh object, a shared one or a tag, and all stay alive to the end."""
    lines = ["def run (n : u64) : u64 :=", " let shared : obj := box n", " let three : u64 := 3"]
    text = ["dec shared", *(f"dec x{i}" for i in range(1, count + 1)), "ret n"]
    for i in reversed(range(count)):
        rest = f"n{i}" if i else "n"
        text = [
            f"block_{i + 1} (x{i + 1} : tobj) (n{i + 1} : u64) :=",
            *(" " + line for line in text),
            f"let digit : u64 := UInt64.mod {rest} three",
            f"let rest : u64 := UInt64.div {rest} three",
            "case digit : u64 of",
            "fresh[0] ->",
            " let new : obj := ctor_1[Option.some] _",
            f" jmp block_{i + 1} new rest",
            "alias[1] ->",
            " inc shared",
            f" jmp block_{i + 1} shared rest",
            "tag[2] ->",
            f" jmp block_{i + 1} _ rest",
        ]
    return "\n".join([*lines, *(" " + line for line in text)])
