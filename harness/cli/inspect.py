"""`inspect` and `list`: the commands that time nothing."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from dropbench.kernels.catalog.allocators import ALLOCATORS
from dropbench.kernels.catalog.strategies import STRATEGIES
from dropbench.workloads.graphs.catalog import GENERATOR_KEYS, GENERATORS
from dropbench.workloads.programs.catalog import PROGRAMS, lean_sources, program_keys
from dropbench.workloads.spec import Key


def inspect(
    workload: Annotated[str, typer.Argument(metavar="SPEC", help="A generator, file or folder.")],
    strategy: Annotated[str, typer.Option("--strategy", "-s", metavar="SPEC", help="Whose counts and order.")] = "dfs",
    order: Annotated[bool, typer.Option("--order", help="List the freed objects in order, by their own ids.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show a workload's shape, and exactly what a strategy does to it."""
    from dropbench.harness.run.inspection import inspect_workload

    facts = inspect_workload(workload, strategy, order=order)
    if as_json:
        print(json.dumps(facts))
    else:
        _print_rows([(name, _shown(value)) for name, value in facts.items()])


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{times:,} of {size:,}" for size, times in value.items())
    if isinstance(value, list):
        return " ".join(json.dumps(each, ensure_ascii=False) for each in value)
    return f"{value:,}" if isinstance(value, int | float) else str(value)


def list_names() -> None:
    """List the workloads, strategies and allocators, with their keys."""
    sections = {
        "Workloads (-w)": [
            *(row for name, each in GENERATORS.items() for row in [(name, each.summary), *_keys(each.own_keys)]),
            ("each of those takes", ""),
            *_keys(GENERATOR_KEYS),
            ("FILE or FOLDER", ".olean, an edge list (.csv) or a saved graph (.npz); takes placement and seed"),
        ],
        "Programs (-w)": [
            *((name, f"{each.summary} (arg={each.arg})") for name, each in PROGRAMS.items()),
            ("FILE.ir", "your own; each program takes"),
            *_keys(program_keys()),
        ],
        "Whole Lean programs (lean)": [(", ".join(lean_sources()), "")],
        "Strategies (-s)": [
            *(row for name, each in STRATEGIES.items() for row in [(name, each.summary), *_keys(each.keys)]),
            ("FILE.py", "your own drop(root, parameter); takes parameter"),
            ("FILE.so", "your own C function, on a real allocator; takes symbol and parameter"),
        ],
        "Allocators (-a)": [(name, each.summary) for name, each in ALLOCATORS.items()],
    }
    for title, rows in sections.items():
        print(title)
        _print_rows([(f"  {name}", text) for name, text in rows], width=26)
        print()
    print("A spec is NAME or NAME:KEY=VALUE,KEY=VALUE. Any spec takes label=TEXT.")


def _keys(keys: Mapping[str, Key]) -> list[tuple[str, str]]:
    return [(f"  {name}={'' if key.default is None else key.default}", key.help) for name, key in keys.items()]


def _print_rows(rows: list[tuple[str, str]], width: int = 0) -> None:
    width = max(width, *(len(name) + 1 for name, _ in rows))
    for name, text in rows:
        print(f"{name:{width}} {text}".rstrip())
