"""`opt`: run compiler passes on a program."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dropbench.errors import InputError
from dropbench.workloads.programs.catalog import path_of


def opt(
    file: Annotated[str, typer.Argument(metavar="FILE.ir", help="A program, or the name of a shipped one.")],
    passes: Annotated[
        list[str], typer.Option("--passes", metavar="A,B", help="The passes to run, in order, or `all`.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, and print nothing.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Give the verdict on each candidate, on standard error.")
    ] = False,
) -> None:
    """Print a program after compiler passes, verifying it after each."""
    from dropbench.workloads.ir.passes.registry import pass_names, run_passes
    from dropbench.workloads.ir.text.parser import read
    from dropbench.workloads.ir.text.printer import show

    names, program = pass_names(",".join(passes)), read(path_of(file))
    if not program.decls:
        raise InputError(f"{file} has no declarations; make a program with `dropbench import`")
    for name, outcome in run_passes(program, names):
        program = outcome.program
        if explain:
            for remark in outcome.remarks:
                verdict = "transformed" if remark.applied else "left"
                place = f"{file}:{remark.line}: {name}: in {remark.declaration}"
                print(f"{place}: {verdict} `{remark.subject}`: {remark.reason}", file=sys.stderr)
            done = sum(remark.applied for remark in outcome.remarks)
            print(f"{name}: transformed {done} of {len(outcome.remarks)} candidates", file=sys.stderr)
    if output:
        output.write_text(show(program), encoding="utf-8")
    else:
        sys.stdout.buffer.write(show(program).encode())
