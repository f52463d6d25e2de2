"""`inspect`: a workload's shape and exact counts, with no timing."""

import json
from typing import Annotated, Any

import typer

from dropbench.harness.cli.output import print_rows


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
        print_rows([(name, _shown(value)) for name, value in facts.items()])


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{times:,} of {size:,}" for size, times in value.items())
    if isinstance(value, list):
        return " ".join(json.dumps(each, ensure_ascii=False) for each in value)
    return f"{value:,}" if isinstance(value, int | float) else str(value)
