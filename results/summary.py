"""A run as tables."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from dropbench.results.folder import Run
from dropbench.results.records import OK, Plan, Stage
from dropbench.results.statistics import Estimate, estimate, paired_log_ratio

NOT_MEASURED = "not measured"
COLUMNS = [
    *("workload", "strategy", "allocator", "measure", "passes", "status", "objects", "elapsed_ns"),
    *("ns_per_object", "ratio", "ratio_low", "ratio_high", "verdict", "instructions_per_object"),
    *("detail", "role", "workers", "host", "case", "cell"),
]


def case_titles(plan: Plan) -> list[str]:
    """Each case's workload, with its allocator unless all use `flat`, and with churn named."""
    return case_titles_of([(case.workload, case.allocator, case.measure) for case in plan.cases])


def case_titles_of(cases: list[tuple[str, str, str]]) -> list[str]:
    allocators = any(allocator != "flat" for _, allocator, _ in cases)
    titles = []
    for workload, allocator, measure in cases:
        notes = [allocator] * allocators + [measure] * (measure == "churn")
        titles.append(f"{workload} ({', '.join(notes)})" if notes else workload)
    return titles


def per_worker(run: Run, stage: Stage = "main", against: dict[int, int] | None = None) -> pd.DataFrame:
    """A row for each worker's timing of each sound cell: `case`, `cell`, `worker`, `host`, the median of
    `elapsed_ns` and of each phase, and `log_ratio`.

    Ratios are to the baseline, or to the cell that `against` names for the case.
    """
    rows = []
    for worker, sound in run.sound_samples(stage):
        for (case, cell), samples in sound.items():
            row: dict[str, Any] = {"case": case, "cell": cell, "worker": worker.index, "host": worker.host.name}
            row |= {name: float(np.median(values)) for name, values in samples.items()}
            reference = sound.get((case, (against or {}).get(case, 0)))
            row["log_ratio"] = math.nan
            if reference and run.plan.settings.runner == "paired":
                row["log_ratio"] = paired_log_ratio(samples["elapsed_ns"], reference["elapsed_ns"])
            rows.append(row)
    return pd.DataFrame(rows, columns=None if rows else ["case", "cell", "worker", "host", "elapsed_ns", "log_ratio"])


def comparisons(plan: Plan) -> int:
    return sum(cell.role == "candidate" for case in plan.cases for cell in case.cells)


def summarize(run: Run) -> pd.DataFrame:
    """A row per cell: COLUMNS, then any varied keys, phases and exact counts."""
    timed: dict[tuple[int, int], list[dict[Any, Any]]] = defaultdict(list)
    for record in per_worker(run).to_dict("records"):
        timed[record["case"], record["cell"]].append(record)
    failures, family, rows = run.failures, comparisons(run.plan), []
    for number, case in enumerate(run.plan.cases):
        check = run.checks.get(number)
        baseline_ns = _median(timed[number, 0], "elapsed_ns")
        for index, cell in enumerate(case.cells):
            workers, failure = timed[number, index], failures.get((number, index))
            row: dict[str, Any] = {
                "workload": case.workload,
                "strategy": cell.strategy,
                "allocator": case.allocator,
                "measure": case.measure,
                "passes": cell.passes,
                "status": failure.status if failure else OK if workers else NOT_MEASURED,
                "detail": failure.detail if failure else "",
                "verdict": "",
                "role": cell.role,
                "workers": len(workers),
                "host": ", ".join(sorted({worker["host"] for worker in workers})),
                "case": number,
                "cell": index,
                **case.varied,
                **cell.varied,
            }
            if workers:
                row |= {name: _median(workers, name) for name in workers[0] if name.endswith("_ns")}
                row |= _judged(run, cell.role, workers, row["elapsed_ns"] / baseline_ns, family)
            rows.append(row | (check.counts.get(index, {}) if check and not failure else {}))
    table = pd.DataFrame(rows).dropna(axis="columns", how="all")
    table = table.reindex(columns=[*COLUMNS, *(name for name in table if name not in COLUMNS)])
    freed = table["objects"].where(table["objects"] > 0)
    table["ns_per_object"] = table["elapsed_ns"] / freed
    table["instructions_per_object"] = table.get("instructions", math.nan) / freed
    table["objects"] = table["objects"].round().astype("Int64")
    return table


def _median(workers: list[dict[Any, Any]], name: str) -> float:
    return float(np.median([worker[name] for worker in workers])) if workers else math.nan


def _judged(run: Run, role: str, workers: list[dict[Any, Any]], unpaired: float, family: int) -> dict[str, Any]:
    settings = run.plan.settings
    log_ratios = [worker["log_ratio"] for worker in workers if not math.isnan(worker["log_ratio"])]
    if role == "baseline":
        found, verdict = Estimate(1, 1, 1), "baseline"
    elif not log_ratios:  # The baseline failed, or pyperf's runner paired nothing.
        found, verdict = Estimate(unpaired, math.nan, math.nan), ""
    else:
        found = estimate(log_ratios, family)
        verdict = "" if role == "control" else found.verdict(settings.noise_band)
    return {"ratio": found.ratio, "ratio_low": found.low, "ratio_high": found.high, "verdict": verdict}


def to_csv(table: pd.DataFrame) -> str:
    """A spreadsheet runs text that starts like a formula, so such text gets a leading apostrophe."""
    return table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(index=False, float_format="%.10g")
