"""`report`: write a run's page again, or a history's site."""

from pathlib import Path
from typing import Annotated

import typer

from dropbench.harness.cli.nightly import publish
from dropbench.harness.cli.options import RadarFile
from dropbench.harness.cli.output import present


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or a history.")],
    radar: RadarFile = None,
) -> None:
    """Write a run's page and tables again from its samples, finished or not; or a history's site."""
    from dropbench.results.folder import read_run
    from dropbench.results.history.folder import NIGHTS

    if (folder / NIGHTS).is_dir():
        publish(folder)
    else:
        present(read_run(folder), radar)
