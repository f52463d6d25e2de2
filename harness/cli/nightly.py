"""`nightly`: did anything change since the last night?"""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dropbench.harness.cli.options import Options, SuiteFile, with_options
from dropbench.harness.cli.output import EXIT_REGRESSION, exit_if_failed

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

    if "workers" not in options.table and not (suite and "workers" in Suite.read(suite).settings):
        options = replace(options, table={**options.table, "workers": NIGHTLY_WORKERS})
    start_history(history)
    read_history(history)  # To refuse a newer format before any work.
    run = options.execute(options.plan("nightly", suite))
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
