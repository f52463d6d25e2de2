"""Did anything change between two runs?

Raw times mostly track the host, so each cell is judged by how its paired ratio to an anchor moved. The
anchor is the control, or else a cell that seems not to have changed. Only a cell with no anchor is judged
on raw times, and then with a wide allowance for the host.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dropbench.results.difference import conditions, field_difference
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.statistics import FALSE_RUN_RATE, MIN_WORKERS, Estimate, interval, paired_log_ratio

NOT_COMPARABLE, NOT_ENOUGH_DATA = "not comparable", "not enough data"
FAILED_BEFORE = "failed before"
HOST_DRIFT = 0.25  # How far raw times may move for the host's sake alone.
RUN_NOISE = 0.005  # The standard deviation, between runs, of a paired ratio that every worker agrees on.
SAME_INSTRUCTIONS = 1e-3
NO_ESTIMATE = Estimate(math.nan, math.nan, math.nan)


class Shift(NamedTuple):
    """One cell, from the first run to the second."""

    before: Outcome
    after: Outcome
    verdict: str  # Or why there is none.
    estimate: Estimate = NO_ESTIMATE
    anchor: str | None = None  # None where raw times were judged.
    detail: str = ""

    @property
    def has_failed(self) -> bool:
        return self.verdict == self.after.status


class Comparison(NamedTuple):
    shifts: list[Shift]
    unmatched: list[Outcome]  # In only one of the runs.


def compare_runs(before: Run, after: Run) -> Comparison:
    old, new = Outcomes(before), Outcomes(after)
    old_cells, new_cells = ({_key(each): each for each in outcomes.all} for outcomes in (old, new))
    by_case: dict[int, list[_Pair]] = {}
    for key in filter(old_cells.__contains__, new_cells):
        by_case.setdefault(new_cells[key].place[0], []).append(_Pair(old_cells[key], new_cells[key]))
    family = sum(not pair.is_control for pairs in by_case.values() for pair in pairs)
    judge = _Judge(before, after, family)
    shifts = [shift for pairs in by_case.values() for shift in judge.case(pairs)]
    alone = [each for key, each in (old_cells | new_cells).items() if key not in old_cells or key not in new_cells]
    return Comparison(shifts, [each for each in alone if each.cell.role != "control"])


def _key(outcome: Outcome) -> tuple[str, ...]:
    return outcome.case.workload, outcome.case.allocator, outcome.case.measure, outcome.cell.title


class _Pair(NamedTuple):
    before: Outcome
    after: Outcome

    @property
    def is_control(self) -> bool:
        return all(each.cell.definition["name"] == "control" for each in self)

    @property
    def raw_move(self) -> float:
        return abs(math.log(self.after.elapsed_ns / self.before.elapsed_ns))

    @property
    def has_same_instructions(self) -> bool:
        old, new = (each.counts.get("instructions", math.nan) for each in self)
        return math.isclose(old, new, rel_tol=SAME_INSTRUCTIONS)


@dataclass(frozen=True)
class _Judge:
    before: Run
    after: Run
    family: int

    def case(self, pairs: list[_Pair]) -> list[Shift]:
        judged = [pair for pair in pairs if not pair.is_control]
        old, new = (
            conditions(each.case, run.checks[each.place[0]], run.plan.settings) if each.place[0] in run.checks else None
            for run, each in zip((self.before, self.after), pairs[0], strict=True)
        )
        if old is None or new is None:
            return [Shift(*pair, NOT_ENOUGH_DATA) for pair in judged]
        if difference := field_difference(old, new):
            return [Shift(*pair, NOT_COMPARABLE, detail=difference) for pair in judged]
        timed = [pair for pair in pairs if pair.before.has_time and pair.after.has_time]
        if any(run.plan.settings.runner != "paired" for run in (self.before, self.after)):
            timed = []
        anchor = min(timed, key=lambda p: (not p.is_control, not p.has_same_instructions, p.raw_move), default=None)
        workers = [self._workers(side, pairs[0][side], anchor and anchor[side]) for side in (0, 1)]
        return [self._cell(pair, None if pair is anchor else anchor, workers) for pair in judged]

    def _workers(self, side: int, sample: Outcome, anchor: Outcome | None) -> pd.DataFrame:
        run, case = (self.before, self.after)[side], sample.place[0]
        own = [w.model_copy(update={"timings": [t for t in w.timings if t.case == case]}) for w in run.workers]
        workers = per_worker(replace(run, workers=own), against={case: anchor.place[1]} if anchor else None)
        return workers.assign(log_time=np.log(workers["elapsed_ns"].astype(float)))

    def _cell(self, pair: _Pair, anchor: _Pair | None, workers: list[pd.DataFrame]) -> Shift:
        if pair.after.has_failed:
            return Shift(*pair, pair.after.status, detail=pair.after.detail)
        if pair.before.has_failed:
            return Shift(*pair, FAILED_BEFORE)
        raw, paired = (self._welch(pair, workers, column) for column in ("log_time", "log_ratio"))
        if raw is None:
            return Shift(*pair, NOT_ENOUGH_DATA)
        band, identical = pair.after.band, self._is_identical(pair)
        if anchor and paired:
            # The hash covers neither the allocator nor Lean's runtime, so a gross change still counts.
            verdict = paired.verdict(HOST_DRIFT if identical else band)
            trusted = anchor.is_control or anchor.has_same_instructions
            # An anchor that moved a third as much may be the one that changed, or may have changed as well.
            if trusted or anchor.raw_move < abs(math.log(paired.ratio)) / 3:
                return Shift(*pair, self._plainly(verdict, identical), paired, anchor.after.cell.title)
            if self._raw_verdict(pair, raw) == "unclear":
                verdict = "same" if verdict == "same" and anchor.raw_move < math.log1p(band) else "unclear"
                return Shift(*pair, self._plainly(verdict, identical), paired, anchor.after.cell.title)
        return Shift(*pair, self._plainly(self._raw_verdict(pair, raw), identical), raw)

    def _raw_verdict(self, pair: _Pair, raw: Estimate) -> str:
        verdict = raw.verdict(HOST_DRIFT)
        blameless = self._is_identical(pair) or pair.has_same_instructions
        return "unclear" if blameless or verdict == "same" else verdict

    @staticmethod
    def _plainly(verdict: str, identical: bool) -> str:
        return "same code" if identical and verdict in ("same", "unclear") else verdict

    def _is_identical(self, pair: _Pair) -> bool:
        old, new = self.before.checks[pair.before.place[0]], self.after.checks[pair.after.place[0]]
        cells = [(each.cell.spec, each.cell.definition, each.cell.passes) for each in pair]
        return old.code_hash == new.code_hash and cells[0] == cells[1]

    def _welch(self, pair: _Pair, workers: list[pd.DataFrame], column: str) -> Estimate | None:
        """Welch's interval, since the runs may differ in noise and in their numbers of workers."""
        old, new = (
            own.loc[own["cell"] == each.place[1], column].dropna().to_numpy(float)
            for own, each in zip(workers, pair, strict=True)
        )
        if min(len(old), len(new)) < MIN_WORKERS:
            return None
        variances = [values.var(ddof=1) / len(values) + RUN_NOISE**2 / 2 for values in (old, new)]
        freedom = sum(variances) ** 2 / (variances[0] ** 2 / (len(old) - 1) + variances[1] ** 2 / (len(new) - 1))
        return interval(
            new.mean() - old.mean(), math.sqrt(sum(variances)) * stdtrit(freedom, 1 - FALSE_RUN_RATE / 2 / self.family)
        )


def per_worker(run: Run, against: dict[int, int] | None = None) -> pd.DataFrame:
    """A row for each worker's timing of each sound cell: `case`, `cell`, `worker`, `host`, the median of
    `elapsed_ns` and of each phase, and `log_ratio`.

    Ratios are to the baseline, or to the cell that `against` names for the case.
    """
    rows = []
    for worker, sound in run.sound_samples():
        for (case, cell), samples in sound.items():
            row: dict[str, object] = {"case": case, "cell": cell, "worker": worker.index, "host": worker.host.name}
            row |= {name: float(np.median(values)) for name, values in samples.items()}
            reference = sound.get((case, (against or {}).get(case, 0)))
            row["log_ratio"] = math.nan
            if reference and run.plan.settings.runner == "paired":
                row["log_ratio"] = paired_log_ratio(samples["elapsed_ns"], reference["elapsed_ns"])
            rows.append(row)
    return pd.DataFrame(rows, columns=None if rows else ["case", "cell", "worker", "host", "elapsed_ns", "log_ratio"])
