"""`import`: make an IR program from Lean source."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dropbench.errors import InputError


def import_(
    source: Annotated[Path, typer.Argument(metavar="PROGRAM.lean", help="A Lean 4.33 source file.")],
    entry: Annotated[
        str | None,
        typer.Option("--entry", metavar="NAME", help="A function Nat → Nat, to export with all that it reaches."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.ir", help="Write here, and print nothing.")
    ] = None,
) -> None:
    """Compile a Lean file to IR. Without --entry, export its own declarations and no library code."""
    from dropbench.kernels.lean.importer import export
    from dropbench.workloads.ir.text.printer import show

    if output and output.suffix.lower() == ".lean":
        raise InputError(f"-o {output} would overwrite Lean source; name a file ending in .ir")
    text = show(export(source, entry)).encode()
    if output:
        output.write_bytes(text)
    else:
        sys.stdout.buffer.write(text)
