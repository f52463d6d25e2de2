"""A run as tables."""

import math
from typing import Any, get_args

import pandas as pd

from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.records import Case, Cell, Stage

NAMES = ["workload", "strategy", "allocator", "measure", "passes"]
SAMPLE_COLUMNS = [*NAMES, "case", "cell", "stage", "worker", "host", "round", "elapsed_ns"]
COLUMNS = [
    *(*NAMES, "status", "objects", "elapsed_ns"),
    *("ns_per_object", "ratio", "ratio_low", "ratio_high", "verdict", "instructions_per_object"),
    *("detail", "role", "workers", "host", "case", "cell"),
]


def summarize(run: Run) -> pd.DataFrame:
    """A row per cell: COLUMNS, then any varied keys, phases and exact counts."""
    table = pd.DataFrame(map(_row, Outcomes(run).all)).dropna(axis="columns", how="all")
    table = table.reindex(columns=[*COLUMNS, *(name for name in table if name not in COLUMNS)])
    freed = table["objects"].where(table["objects"] > 0)
    table["ns_per_object"] = table["elapsed_ns"] / freed
    table["instructions_per_object"] = table.get("instructions", math.nan) / freed
    table["objects"] = table["objects"].round().astype("Int64")
    return table


def _row(outcome: Outcome) -> dict[str, Any]:
    case, cell = outcome.case, outcome.cell
    return {
        **names_of(case, cell),
        "role": cell.role,
        **{name: getattr(outcome, name) for name in ("status", "detail", "verdict", "elapsed_ns", "workers", "host")},
        **dict(zip(("ratio", "ratio_low", "ratio_high"), outcome.estimate, strict=True)),
        **dict(zip(("case", "cell"), outcome.place, strict=True)),
        **case.varied,
        **cell.varied,
        **outcome.phases,
        **outcome.counts,
        **outcome.readings,
    }


def samples(run: Run) -> pd.DataFrame:
    """A row for each sample of each cell that has not failed, as it was read."""
    rows = []
    for stage in get_args(Stage):
        for worker, sound in run.sound_samples(stage):
            for (number, index), own in sound.items():
                case = run.plan.cases[number]
                names = names_of(case, case.cells[index]) | {"case": number, "cell": index}
                names |= {"stage": stage, "worker": worker.index, "host": worker.host.name}
                for turn, values in enumerate(zip(*own.values(), strict=True)):
                    rows.append({**names, "round": turn, **dict(zip(own, values, strict=True))})
    return pd.DataFrame(rows, columns=None if rows else SAMPLE_COLUMNS)


def names_of(case: Case, cell: Cell) -> dict[str, Any]:
    return dict(zip(NAMES, (case.workload, cell.strategy, case.allocator, case.measure, cell.passes), strict=True))


def to_csv(table: pd.DataFrame) -> str:
    """A spreadsheet runs text that starts like a formula, so such text gets a leading apostrophe."""
    return table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(index=False, float_format="%.10g")
