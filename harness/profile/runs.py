"""The two runs of a profiled command: one sampled and otherwise left alone, and one with the tracing loop."""

import os
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import CellError
from dropbench.harness.benches.command.arms.apart import Apart
from dropbench.harness.benches.command.arms.processes import Arm, Usage
from dropbench.harness.benches.command.arms.turns import prepare, run_alone
from dropbench.harness.benches.command.arms.writes import Writes
from dropbench.harness.benches.command.output import failure_of
from dropbench.kernels.process_layout import NOTES_VARIABLE
from dropbench.kernels.profiler.ledger import Ledger


class Observed(NamedTuple):
    """One run, and what it left behind."""

    usage: Usage
    change: str | None  # The first thing that it changed outside its own folder, as a clause: "writes out.o".
    ledger: Ledger
    notes: Path


def observe(arm: Arm, libraries: list[Path | None], folder: Path) -> Observed:
    """Run the arm once with these libraries preloaded. `folder` is a new one, for all that the run leaves."""
    notes = folder / "notes"
    notes.mkdir(parents=True)
    ledger = Ledger(folder / "ledger")
    preloads = [*filter(None, libraries), *os.environ.get("LD_PRELOAD", "").split()]
    exports = {"LD_PRELOAD": " ".join(map(str, preloads)), NOTES_VARIABLE: str(notes), **ledger.environment}
    with Apart() as apart:
        outcome, change = apart.call(_run_watched, arm._replace(exports=exports, output=folder))
    if isinstance(outcome, CellError):
        raise outcome
    if failure := failure_of(outcome.status, 0, folder):
        raise CellError(failure.status, f"the command failed: {failure.detail}")
    return Observed(outcome, change, ledger, notes)


def _run_watched(arm: Arm) -> tuple[Usage | CellError, str | None]:
    if failure := prepare(arm):
        return failure, None
    try:
        writes = Writes([arm.output])
    except OSError as error:
        writes, change = None, f"could not be watched for writes ({error})"
    outcome = run_alone(arm._replace(prepare=""))
    assert outcome
    return outcome, writes.first if writes else change
