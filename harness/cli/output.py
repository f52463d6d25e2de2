"""What the commands print, and how they exit."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from dropbench.results.folder import Run

EXIT_REGRESSION, EXIT_BAD_INPUT, EXIT_CELL_FAILED, EXIT_INTERRUPTED = 1, 2, 3, 130
EXIT_OUR_FAULT = 70  # Python's own status for an exception would pass for a regression.


def present(run: "Run", radar: Path | None = None) -> None:
    """Write the run's tables and page, and print its answer."""
    from dropbench.harness.run.launch import write_outputs
    from dropbench.reports.pages import print_run
    from dropbench.results.radar import write_radar

    print_run(run, write_outputs(run))
    if radar:
        write_radar(run, radar)


def conclude(run: "Run", radar: Path | None = None) -> None:
    """Present a run that has just been measured, and exit as it calls for."""
    from dropbench.results.outcomes import Outcomes

    present(run, radar)
    if Outcomes(run).has_regression:
        raise typer.Exit(EXIT_REGRESSION)
    exit_if_failed(run)


def exit_if_failed(run: "Run") -> None:
    if run.failures:
        raise typer.Exit(EXIT_CELL_FAILED)


def print_rows(rows: list[tuple[str, str]], width: int = 0) -> None:
    width = max(width, *(len(name) + 1 for name, _ in rows))
    for name, text in rows:
        print(f"{name:{width}} {text}".rstrip())
