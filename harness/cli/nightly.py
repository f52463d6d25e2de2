"""`nightly`: is tonight's code slower than the reference that the history keeps?"""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dropbench.errors import InputError
from dropbench.harness.cli.options import Options, SuiteFile, with_options
from dropbench.harness.cli.output import EXIT_CELL_FAILED, EXIT_REGRESSION

if TYPE_CHECKING:
    from dropbench.results.history.folder import History
    from dropbench.results.history.night import Night

# While this file is in a history, the site may lack the latest night.
UNPUBLISHED = ".unpublished"

HistoryFolder = Annotated[
    Path,
    typer.Option(
        "--history",
        metavar="DIR",
        help="The nights so far, and their site. It holds code that is run, so name only a history that you trust.",
        show_default=False,
    ),
]


@with_options()
def nightly(options: Options, history: HistoryFolder, suite: SuiteFile = None) -> None:
    """Add a night to a history, and rewrite its site. Exit 1 on the night that confirms a regression."""
    from dropbench.harness.regression.nightly import against_references, record
    from dropbench.harness.run.launch import write_outputs
    from dropbench.kernels.catalog.strategies import taken_once
    from dropbench.results.history.folder import locked, start_history
    from dropbench.results.history.night import FAILED

    with taken_once():
        plan = options.plan("nightly", suite)
        start_history(history)
        with locked(history) as nights:
            night = _unpublished_night(nights, options.out)
            if night is None:
                run = options.execute(against_references(plan, nights))
                write_outputs(run)
                (history / UNPUBLISHED).touch()
                nights = record(nights, run)
                night = nights.nights[-1]
                if options.out is None:
                    shutil.rmtree(run.folder)
            _write_site(nights)
    if "slower" in night.verdicts:
        raise typer.Exit(EXIT_REGRESSION)
    if FAILED in night.verdicts:
        raise typer.Exit(EXIT_CELL_FAILED)


def _unpublished_night(history: "History", out: Path | None) -> "Night | None":
    """The night that `out` has become, if an earlier attempt stopped while it wrote the site."""
    from dropbench.results.folder import PLAN, read_run
    from dropbench.results.history.folder import INDEX, name_of

    name = name_of(read_run(out)) if out and (out / PLAN).exists() else None
    night = next((night for night in history.nights if night.run == name), None)
    if night and (history.folder / INDEX).exists() and not (history.folder / UNPUBLISHED).exists():
        raise InputError(f"{out} is already a night of {history.folder}; leave out --out to add another")
    return night


def publish(folder: Path) -> None:
    """Write a history's site from its nights."""
    from dropbench.results.history.folder import locked

    with locked(folder) as history:
        _write_site(history)


def _write_site(history: "History") -> None:
    from dropbench.reports.history.site import write_site
    from dropbench.reports.render.terminal import print_answer

    answer, page = write_site(history)
    (history.folder / UNPUBLISHED).unlink(missing_ok=True)
    print_answer(answer, page)
