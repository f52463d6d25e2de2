"""`export`: a strategy as native code for Lean."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dropbench.errors import InputError
from dropbench.workloads.spec import Spec


def export(
    strategy: Annotated[str, typer.Argument(metavar="SPEC", help="One of our strategies, or a .py file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.o")],
) -> None:
    """Write a strategy as native code to link into Lean programs."""
    from dropbench.kernels.lean.export import LINK_FLAG, export_build
    from dropbench.kernels.lean.installation import find_lean
    from dropbench.kernels.toolchain import cache
    from dropbench.kernels.toolchain.build import compiled

    if output.suffix != ".o":
        raise InputError(f"{output} is no name for an object file; end it in .o")
    (entry,) = compiled([export_build(Spec.parse(strategy), find_lean())])
    output.write_bytes(cache.read(entry) or b"")
    print(f"Link it with: {shlex.join(['leanc', '-O3', 'PROGRAM.c', str(output), LINK_FLAG])}")
