"""A history: one file per night, written once, from which the site and all verdicts are derived."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from dropbench import locks
from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.results.folder import PLAN, NewerFormatError, Run, read_record
from dropbench.results.history.night import HISTORY_FORMAT, Key, Night, Reference, key_of, night_of

NIGHTS, RUNS, CODE = "nights", "runs", "code"
INDEX, SUMMARY, TABLE = "index.html", "summary.md", "history.csv"
COLUMNS = [
    *("night", "run", "commit", "dirty", "host", "cpu", "workload", "allocator", "measure", "strategy"),
    *("status", "objects", "elapsed_ns", "control_ns", "ratio", "error", "workers"),
    *("against", "ratio_low", "ratio_high", "verdict"),
]


@dataclass(frozen=True)
class History:
    folder: Path
    nights: list[Night]  # In the order written.
    damaged: list[str]  # For each file that was skipped, its name and the cause.

    def table(self) -> pd.DataFrame:
        """A row for each cell of each night."""
        rows = [
            (
                *(night.added, night.run, night.commit, night.dirty, case.host, case.conditions.get("cpu")),
                *(case.workload, case.allocator, case.measure, cell.strategy, cell.status, cell.objects),
                *(cell.elapsed_ns, case.control_ns, cell.ratio, cell.error, cell.workers),
                *("control" if night.format == 1 else "reference", cell.low, cell.high, cell.verdict),
            )
            for night in self.nights
            for case in night.cases
            for cell in case.cells
        ]
        figures = ("objects", "elapsed_ns", "control_ns", "ratio", "error", "ratio_low", "ratio_high")
        return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(figures, float))

    def references(self) -> dict[Key, Reference]:
        """Those that stand now. A strategy that is left out for some nights keeps its own."""
        cells = ((case, cell) for night in self.nights for case in night.cases for cell in case.cells)
        return {key_of(case, cell.strategy): cell.reference for case, cell in cells if cell.reference}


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
    nights: dict[str, Night] = {}  # By run, since a copy of a night would count its step twice.
    damaged = []
    for path in sorted((folder / NIGHTS).glob("*.json")):
        try:
            night = read_record(path, Night, HISTORY_FORMAT)
            nights.setdefault(night.run, night)
        except NewerFormatError:
            raise
        except InputError as error:
            damaged.append(str(error).replace(str(path), f"{NIGHTS}/{path.name}"))
    return History(folder, sorted(nights.values(), key=lambda night: (night.number, night.added)), damaged)


@contextmanager
def locked(folder: Path) -> Iterator[History]:
    """A night holds the lock from start to end, so that the references stay those that it is timed against."""
    with locks.held(folder / ".lock", "a night"):
        yield read_history(folder)


def name_of(run: Run) -> str:
    """To the microsecond, so that writers who share no lock, such as two clones, do not collide either."""
    return f"{run.plan.created.astimezone(UTC):%Y-%m-%d-%H%M%S-%f}"


def next_night(history: History, run: Run) -> Night:
    """It comes last, even if this host's clock is behind."""
    number = max((night.number for night in history.nights), default=0) + 1
    return night_of(run, name_of(run), number, datetime.now(UTC), history.references())


def add_night(history: History, night: Night) -> History:
    """The caller holds the history's lock."""
    write_atomically(history.folder / NIGHTS / f"{night.run}.json", night.model_dump_json() + "\n")
    return History(history.folder, [*history.nights, night], history.damaged)
