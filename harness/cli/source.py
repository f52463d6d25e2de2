"""`source`: print a strategy of ours, to copy and patch."""

import sys
from typing import Annotated

import typer

from dropbench.errors import InputError
from dropbench.workloads.spec import Spec


def source(strategy: Annotated[str, typer.Argument(metavar="STRATEGY", help="Such as plain-c or dfs.")]) -> None:
    """Print a strategy's source, to start your own from: `dropbench source plain-c > mine.c`."""
    from dropbench.kernels.catalog.strategies import find

    path = find(Spec.parse(strategy)).path
    if path is None or ".so" in path.suffixes:
        raise InputError(f"dropbench has no source of {strategy}; for a loop like Lean's own, ask for plain-c")
    sys.stdout.buffer.write(path.read_bytes())
