"""`lean`: strategies inside a whole Lean program."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from dropbench.errors import InputError
from dropbench.harness.cli.options import FOR_HEAPS, Against, Options, RadarFile, with_options
from dropbench.harness.cli.output import conclude
from dropbench.workloads.programs.catalog import lean_sources, spelt
from dropbench.workloads.spec import Spec


@with_options(without=FOR_HEAPS)
def lean(
    options: Options,
    program: Annotated[str, typer.Argument(metavar="PROGRAM.lean", help="A file with a `main`, or a shipped name.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGS]", help="For the program.")] = None,
    against: Against = None,
    radar: RadarFile = None,
) -> None:
    """Build a Lean program, and time it with each strategy in place of Lean's loop."""
    from urllib.parse import quote

    from dropbench.harness.plan.planning import DEFAULT_STRATEGIES

    path = lean_sources().get(spelt(program), Path(program))
    if path.suffix != ".lean":
        raise InputError(f"{program!r} is no Lean program; give a .lean file, or one of {', '.join(lean_sources())}")
    words = shlex.join(arguments or [])
    label = " ".join(f"{Path(program).name} {words}".replace(",", " ").split())
    workload = Spec(str(path), {"label": label} | ({"args": quote(words)} if words else {}))
    others = [text for text in options.table.get("strategies", DEFAULT_STRATEGIES) if text.lower() != "lean"]
    options = replace(options, table={**options.table, "workloads": [str(workload)], "strategies": ["lean", *others]})
    conclude(options.execute(options.plan("run", against=against)), radar)
