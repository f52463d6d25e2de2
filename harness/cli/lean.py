"""`lean`: strategies inside a whole Lean program."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from dropbench.errors import InputError
from dropbench.harness.cli.options import Options, with_options
from dropbench.harness.cli.output import exit_if_failed, present
from dropbench.workloads.programs.catalog import lean_sources, spelt
from dropbench.workloads.spec import Spec

PROGRAM_BUDGET_S = 10.0


@with_options(without=("workloads", "measures", "passes"))
def lean(
    options: Options,
    program: Annotated[str, typer.Argument(metavar="PROGRAM.lean", help="A file with a `main`, or a shipped name.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGS]", help="For the program.")] = None,
) -> None:
    """Time a whole Lean program, stock and relinked with each strategy."""
    from urllib.parse import quote

    from dropbench.harness.plan.planning import DEFAULT_STRATEGIES

    path = lean_sources().get(spelt(program), Path(program))
    if path.suffix != ".lean":
        raise InputError(f"{program!r} is no Lean program; give a .lean file, or one of {', '.join(lean_sources())}")
    words = shlex.join(arguments or [])
    label = " ".join(f"{Path(program).name} {words}".replace(",", " ").split())
    workload = Spec(str(path), {"label": label} | ({"args": quote(words)} if words else {}))
    others = [text for text in options.table.get("strategies", DEFAULT_STRATEGIES) if text.lower() != "lean"]
    table = {
        "budget_s": PROGRAM_BUDGET_S,
        **options.table,
        "workloads": [str(workload)],
        "strategies": ["lean", *others],
    }
    measured = options.execute(replace(options, table=table).plan("run"))
    present(measured)
    exit_if_failed(measured)
