"""`nightly` and `compare`: did anything change?"""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dropbench.errors import InputError
from dropbench.harness.cli.options import (
    EXIT_CELL_FAILED,
    EXIT_REGRESSION,
    Options,
    SuiteFile,
    exit_if_failed,
    with_options,
)

if TYPE_CHECKING:
    from dropbench.reports.history.answer import Review
    from dropbench.results.folder import Run

# Enough to meet quiet moments and even out luck in memory layout. Nobody waits for a night.
NIGHTLY_WORKERS = 100

HistoryFolder = Annotated[
    Path, typer.Option("--history", metavar="DIR", help="The nights so far, and their site.", show_default=False)
]


@with_options()
def nightly(options: Options, history: HistoryFolder, suite: SuiteFile = None) -> None:
    """Add a night to a history, and rewrite its site. Exit 1 on the night that confirms a regression."""
    from dropbench.harness.plan.suite import Suite
    from dropbench.harness.run.launch import write_outputs
    from dropbench.results.history.folder import read_history, start_history
    from dropbench.results.history.series import confirms_regression

    if options.workers is None and not (suite and "workers" in Suite.read(suite).settings):
        options = replace(options, workers=NIGHTLY_WORKERS)
    start_history(history)
    read_history(history)  # To refuse a newer format before any work.
    run = options.measure("nightly", suite)
    write_outputs(run)
    review = publish(history, run)
    if options.out is None:
        shutil.rmtree(run.folder)
    if confirms_regression(review.series, review.history.nights[-1]):
        raise typer.Exit(EXIT_REGRESSION)
    exit_if_failed(run)


def publish(folder: Path, run: "Run | None" = None) -> "Review":
    """Add a finished run, if any, and write the site. The lock makes each writer's verdict include the last's."""
    from dropbench import locks
    from dropbench.reports.history.answer import Review
    from dropbench.reports.history.site import write_site
    from dropbench.reports.render.terminal import print_answer
    from dropbench.results.history.folder import RUNS, add_night, name_of, read_history

    with locks.held(folder / ".lock", "a night"):
        history = read_history(folder)
        if run:
            shutil.copytree(run.folder, folder / RUNS / name_of(run), dirs_exist_ok=True)
            history = add_night(history, run)
        review = Review(history)
        page = write_site(review)
    print_answer(review.answer(), page)
    return review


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
