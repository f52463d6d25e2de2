"""`eval`: run an IR program."""

from pathlib import Path
from typing import Annotated

import typer

from dropbench.errors import CellError, InputError
from dropbench.workloads.programs.catalog import DEFAULT_ENTRY, path_of, program_keys
from dropbench.workloads.spec import Spec


def eval_(
    file: Annotated[str, typer.Argument(metavar="FILE.ir", help="A program, or the name of a shipped one.")],
    arg: Annotated[str, typer.Argument(metavar="ARG", help="A natural number.")],
    entry: Annotated[str, typer.Option("--entry", metavar="NAME", help="The function to run.")] = DEFAULT_ENTRY,
    strategy: Annotated[str, typer.Option("--strategy", "-s", metavar="SPEC", help="How to free.")] = "dfs",
    allocator: Annotated[
        str | None, typer.Option("--allocator", "-a", metavar="SPEC", help="One that `dropbench list` names.")
    ] = None,
    interpreted: Annotated[
        bool, typer.Option("--interpret", help="Use the interpreter: slow, but it checks every access.")
    ] = False,
    timeout: Annotated[float, typer.Option("--timeout", metavar="SECONDS", help="Give up after this long.")] = 60,
) -> None:
    """Run a program, check that it leaks nothing, and print its result."""
    spec = Spec(file, {"entry": entry, "arg": arg})
    number = spec.resolve(program_keys())["arg"]
    if path_of(file).suffix.lower() != ".ir":
        raise InputError(f"{file} is not a shipped program or an .ir file; make one with `dropbench import`")
    if not 0 < timeout <= 86400:
        raise InputError(f"bad --timeout {timeout}; give a number of seconds, up to 86400")
    if interpreted and (strategy != "dfs" or allocator):
        raise InputError("the interpreter has no strategy or allocator; leave out -s and -a, or --interpret")
    if interpreted:
        print(_interpret(path_of(file), entry, number, timeout))
        return
    from dropbench.harness.run.inspection import inspect_workload

    settings = {"timeout": timeout, "allocators": [allocator] if allocator else []}
    try:
        print(inspect_workload(str(spec), strategy, settings=settings)["answer"])
    except CellError as error:
        raise InputError(f"{error.detail} ({error.status})") from None


def _interpret(path: Path, entry: str, arg: int, timeout_s: float) -> int:
    from dropbench.workloads.ir.entry import runnable
    from dropbench.workloads.ir.interpret.interpreter import interpret
    from dropbench.workloads.ir.text.parser import read
    from dropbench.workloads.ir.verify.verifier import verify

    program = runnable(read(path), entry, arg)
    verify(program)
    try:
        return interpret(program, entry, arg, timeout_s=timeout_s).answer
    except TimeoutError:
        raise InputError(f"{entry} {arg} took over {timeout_s:g} s; if it is only slow, raise --timeout") from None
