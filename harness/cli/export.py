"""`export`: a strategy as native code for Lean."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dropbench.errors import InputError
from dropbench.workloads.spec import Spec


def export(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="One of our strategies, or a file of yours.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE.so|FILE.o", help="A library to preload, or an object to link."),
    ],
    allocator: Annotated[
        str | None, typer.Option("--allocator", "-a", metavar="NAME", help="For a library to bring, such as mimalloc.")
    ] = None,
) -> None:
    """Check a strategy, and write it as native code for the installed Lean."""
    from dropbench.kernels.catalog.allocators import allocator_of
    from dropbench.kernels.catalog.strategies import resolve
    from dropbench.kernels.gate.verdict import require
    from dropbench.kernels.lean.export import write_library, write_object
    from dropbench.kernels.lean.installation import find_lean

    if output.suffix not in (".so", ".o"):
        raise InputError(f"{output} must end in .so for a library to preload, or in .o for an object file")
    if allocator and output.suffix == ".o":
        raise InputError("an object file brings no allocator; leave out -a, or end the file's name in .so")
    lean, strategy = find_lean(), resolve(Spec.parse(spec))
    require(strategy, spec, "lean-mimalloc" if lean.has_mimalloc else "malloc", lean.has_sticky_counts)
    if output.suffix == ".o":
        flag = write_object(strategy, lean, output)
        print(f"Link it with: {shlex.join(['leanc', '-O3', 'PROGRAM.c', str(output), flag])}")
    else:
        write_library(strategy, allocator_of(allocator) if allocator else None, lean, output)
        print(
            f"It is for Lean {lean.version}. Use it with: LD_PRELOAD={shlex.quote(str(output.absolute()))} lake build"
        )
