"""A history: one file per night, written once, from which the site and all verdicts are derived."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd

from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.results.folder import PLAN, NewerFormatError, Run, read_record
from dropbench.results.history.night import HISTORY_FORMAT, Night, night_of

NIGHTS, RUNS = "nights", "runs"
INDEX, SUMMARY, TABLE = "index.html", "summary.md", "history.csv"
COLUMNS = [
    *("night", "run", "commit", "dirty", "host", "cpu", "workload", "allocator", "measure", "strategy"),
    *("status", "objects", "elapsed_ns", "control_ns", "ratio", "error", "workers"),
]


@dataclass(frozen=True)
class History:
    folder: Path
    nights: list[Night]  # Oldest first.
    damaged: list[str]  # For each file that was skipped, its name and the cause.

    def table(self) -> pd.DataFrame:
        """A row for each cell of each night."""
        rows = [
            (
                *(night.added, night.run, night.commit, night.dirty, case.host, case.conditions.get("cpu")),
                *(case.workload, case.allocator, case.measure, cell.strategy, cell.status, cell.objects),
                *(cell.elapsed_ns, case.control_ns, cell.ratio or math.nan, cell.error, cell.workers),
            )
            for night in self.nights
            for case in night.cases
            for cell in case.cells
        ]
        return pd.DataFrame(rows, columns=COLUMNS)


def start_history(folder: Path) -> None:
    """Make the folder a history, unless that would replace somebody's files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --history a folder")
    if (folder / PLAN).exists():
        raise InputError(f"{folder} is a run, not a history; choose another --history")
    taken = [name for name in (INDEX, SUMMARY, TABLE) if (folder / name).exists()]
    if taken and not (folder / NIGHTS).is_dir():
        raise InputError(f"{folder} is not a history, and its {taken[0]} would be replaced; choose another --history")
    (folder / NIGHTS).mkdir(parents=True, exist_ok=True)


def read_history(folder: Path) -> History:
    """A damaged night costs only itself. One of a newer format is refused, since skipping it would mislead."""
    if not (folder / NIGHTS).is_dir():
        raise InputError(f"{folder} is not a history: it has no {NIGHTS}/; give a folder that `nightly` wrote")
    nights: dict[str, Night] = {}  # By run, since a copy of one bad night would confirm it.
    damaged = []
    for path in sorted((folder / NIGHTS).glob("*.json")):
        try:
            night = read_record(path, Night, HISTORY_FORMAT)
            nights.setdefault(night.run, night)
        except NewerFormatError:
            raise
        except InputError as error:
            damaged.append(str(error).replace(str(path), f"{NIGHTS}/{path.name}"))
    return History(folder, sorted(nights.values(), key=lambda night: night.added), damaged)


def name_of(run: Run) -> str:
    """To the microsecond, so that writers who share no lock, such as two clones, do not collide either."""
    return f"{run.plan.created.astimezone(UTC):%Y-%m-%d-%H%M%S-%f}"


def add_night(history: History, run: Run) -> History:
    """The new night comes last even if this host's clock is behind. The caller holds the history's lock."""
    name = name_of(run)
    path = history.folder / NIGHTS / f"{name}.json"
    if path.exists():
        raise InputError(f"{run.folder} is already a night of {history.folder}; leave out --out to add another")
    added = max([datetime.now(UTC), *(last.added + timedelta(microseconds=1) for last in history.nights[-1:])])
    night = night_of(run, name, added)
    write_atomically(path, night.model_dump_json() + "\n")
    return History(history.folder, [*history.nights, night], history.damaged)
