"""`compare`: what changed from one run to another?"""

from pathlib import Path
from typing import Annotated

import typer

from dropbench.errors import InputError
from dropbench.harness.cli.output import EXIT_CELL_FAILED, EXIT_REGRESSION


def compare(
    before: Annotated[Path, typer.Argument(metavar="RUN", help="The earlier run's folder.")],
    after: Annotated[Path, typer.Argument(metavar="RUN", help="The later run's folder.")],
) -> None:
    """Say what changed from one run to another. Exit 1 on a regression."""
    from dropbench.reports.comparison.two_runs import answer
    from dropbench.reports.render.terminal import print_answer
    from dropbench.results.compare import NOT_COMPARABLE, compare_runs
    from dropbench.results.folder import read_run

    comparison = compare_runs(read_run(before), read_run(after))
    shifts, refusal = comparison.shifts, f"{before} and {after} are {NOT_COMPARABLE}"
    if not shifts:
        raise InputError(
            f"{refusal}: no workload, allocator, measure and strategy is in both; run the same command twice"
        )
    if all(shift.verdict == NOT_COMPARABLE for shift in shifts):
        raise InputError(f"{refusal}: on {shifts[0].after.case_title}, {shifts[0].detail}; repeat one to match")
    print_answer(answer(comparison))
    if any(shift.verdict == "slower" for shift in shifts):
        raise typer.Exit(EXIT_REGRESSION)
    if any(shift.has_failed for shift in shifts):
        raise typer.Exit(EXIT_CELL_FAILED)
