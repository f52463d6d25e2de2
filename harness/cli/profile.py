"""`profile`: where a command's time goes in freeing, and its heaps as workloads."""

from pathlib import Path
from typing import Annotated

import typer


def profile(
    command: Annotated[str, typer.Argument(metavar="COMMAND", help="One quoted string. It is run twice.")],
    allocator: Annotated[
        str | None, typer.Option("--allocator", "-a", help="Run it on this allocator, and not on its own.")
    ] = None,
    prepare: Annotated[
        str, typer.Option(metavar="COMMAND", help="Run this before each run. A command that writes files needs one.")
    ] = "",
    input_: Annotated[Path | None, typer.Option("--input", metavar="FILE", help="Its standard input.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder for the page and the captures.")] = None,
) -> None:
    """Find how much of a Lean command's time goes to freeing, and capture its heaps as workloads."""
    from dropbench.harness.cli.surroundings import require_no_input
    from dropbench.harness.profile.profiling import take_profile
    from dropbench.harness.run.progress import Progress
    from dropbench.reports.profile.page import profile_page
    from dropbench.reports.render.html import REPORT
    from dropbench.reports.render.terminal import print_answer

    if input_ is None:
        require_no_input()
    found, folder = take_profile(command, Progress(), allocator=allocator, prepare=prepare, input_=input_, out=out)
    print_answer(profile_page(found).answer, folder / REPORT)
