"""`run`, `sweep` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from dropbench.harness.cli.nightly import publish
from dropbench.harness.cli.options import Options, SuiteFile, exit_if_failed, present, with_options


@with_options()
def run(options: Options, suite: SuiteFile = None) -> None:
    """Time strategies against each other, and write a report. With no workload, use the built-in suite."""
    measured = options.measure("run", suite)
    present(measured)
    exit_if_failed(measured)


@with_options()
def sweep(options: Options, suite: SuiteFile = None) -> None:
    """Vary the deque's capacity, or any other key, against dfs, and recommend the smallest that is enough."""
    measured = options.measure("sweep", suite)
    present(measured)
    exit_if_failed(measured)


def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or a history.")]) -> None:
    """Write a run's page and tables again from its samples, finished or not; or a history's site."""
    from dropbench.results.folder import read_run
    from dropbench.results.history.folder import NIGHTS

    if (folder / NIGHTS).is_dir():
        publish(folder)
    else:
        present(read_run(folder))
