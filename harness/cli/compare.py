"""`compare`: what changed from one run to another?"""

from pathlib import Path
from typing import Annotated

import typer

from dropbench.harness.cli.options import Options, typed_command, with_options
from dropbench.harness.cli.output import EXIT_BAD_INPUT, EXIT_CELL_FAILED, EXIT_REGRESSION


@with_options(only=("precision", "max_time_s", "workers", "budget_s", "noise_band", "timeout_s", "seed", "out"))
def compare(
    options: Options,
    before: Annotated[Path, typer.Argument(metavar="RUN", help="The earlier run's folder.")],
    after: Annotated[Path, typer.Argument(metavar="RUN", help="The later run's folder.")],
) -> None:
    """Time the code of two runs afresh, side by side. Exit 1 on a regression, and 2 if there can be no verdict."""
    from dropbench.harness.plan.suite import Suite
    from dropbench.harness.regression.compare import compare_runs
    from dropbench.reports.comparison.two_runs import write_comparison
    from dropbench.reports.render.terminal import print_answer
    from dropbench.results.two_runs import NO_VERDICT, NOT_COMPARABLE

    settings, command = Suite.of(options.table).settings, typed_command()
    comparison, folder = compare_runs(before, after, settings, command, options.out, options.execute)
    print_answer(write_comparison(comparison, folder, command), folder / "report.html")
    verdicts = {shift.verdict for shift in comparison.shifts}
    if "slower" in verdicts:
        raise typer.Exit(EXIT_REGRESSION)
    if any(shift.has_failed for shift in comparison.shifts):
        raise typer.Exit(EXIT_CELL_FAILED)
    if verdicts & {NO_VERDICT, NOT_COMPARABLE}:
        raise typer.Exit(EXIT_BAD_INPUT)
