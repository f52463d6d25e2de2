"""`time`: whole commands, against each other or with each strategy in Lean."""

from dataclasses import replace
from typing import Annotated

import typer

from dropbench.harness.cli.options import FOR_HEAPS, Against, Options, RadarFile, with_options
from dropbench.harness.cli.output import conclude


@with_options(without=FOR_HEAPS)
def time(
    options: Options,
    commands: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="Each is one quoted string.")],
    against: Against = None,
    radar: RadarFile = None,
) -> None:
    """Time commands against the first; or, with -s, each command with each strategy in place of Lean's loop."""
    options = replace(options, table={**options.table, "commands": commands})
    conclude(options.execute(options.plan("time", against=against)), radar)
