"""Two stored runs, cell by cell. Times taken at different moments mostly track the host, so they decide nothing."""

import math
from typing import NamedTuple

import pandas as pd

from dropbench.results.difference import conditions, field_difference, without_compilers
from dropbench.results.folder import Run
from dropbench.results.outcomes import SAME_CODE, Outcome, Outcomes
from dropbench.results.statistics import NO_ESTIMATE, Estimate
from dropbench.results.summary import NAMES, names_of

NO_VERDICT, NOT_COMPARABLE, FAILED_BEFORE = "no verdict", "not comparable", "failed before"


class Shift(NamedTuple):
    """One cell, from the first run to the second. Once it is timed afresh, its two times are the fresh ones."""

    before: Outcome | None  # None only for a cell that failed in the later run.
    after: Outcome
    verdict: str  # Or why there is none.
    before_ns: float
    after_ns: float
    estimate: Estimate = NO_ESTIMATE
    detail: str = ""
    has_failed: bool = False


class Comparison(NamedTuple):
    before: Run
    after: Run
    shifts: list[Shift]
    unmatched: list[Outcome]  # In only one of the runs.
    fresh: Run | None = None

    def codes(self, shift: Shift) -> tuple[str, str]:
        """The digests of a cell's machine code in the two runs. Format 1 stored none."""
        assert shift.before
        return _code(self.before, shift.before), _code(self.after, shift.after)

    def table(self) -> pd.DataFrame:
        rows = [
            (*names_of(after.case, after.cell).values(), before_ns, after_ns, *found, verdict, detail)
            for _, after, verdict, before_ns, after_ns, found, detail, _ in self.shifts
        ]
        figures = ["before_ns", "after_ns", "ratio", "ratio_low", "ratio_high", "verdict", "detail"]
        return pd.DataFrame(rows, columns=[*NAMES, *figures])


def match(before: Run, after: Run) -> Comparison:
    """All that can be said without timing. A shift with no verdict and no detail awaits a fresh timing."""
    old, new = _by_titles(before), _by_titles(after)
    shifts = [_shift(before, old.get(key), after, each) for key, each in new.items() if key in old or each.has_failed]
    unmatched = [each for key, each in old.items() if key not in new]
    unmatched += [each for key, each in new.items() if key not in old and not each.has_failed]
    return Comparison(before, after, shifts, unmatched)


def _by_titles(run: Run) -> dict[tuple[str, ...], Outcome]:
    own = (each for each in Outcomes(run).all if each.cell.role != "control" and not each.cell.is_earlier)
    return {tuple(names_of(each.case, each.cell).values()): each for each in own}


def _shift(before: Run, old: Outcome | None, after: Run, new: Outcome) -> Shift:
    shift = Shift(old, new, NO_VERDICT, old.elapsed_ns if old else math.nan, new.elapsed_ns)
    if old is None or new.has_failed:
        return shift._replace(verdict=new.status, detail=new.detail, has_failed=True)
    if old.has_failed:
        return shift._replace(verdict=FAILED_BEFORE)
    if old.place[0] not in before.checks or new.place[0] not in after.checks:
        return shift._replace(detail="One of the runs stopped before it was checked. Resume that run.")
    if difference := field_difference(_conditions(before, old), _conditions(after, new)):
        return shift._replace(verdict=NOT_COMPARABLE, detail=difference)
    return shift._replace(verdict=SAME_CODE) if _is_same_code(before, old, after, new) else shift


def _conditions(run: Run, outcome: Outcome) -> dict[str, str]:
    """Both builds are timed again on one CPU, so the runs' own do not matter."""
    return without_compilers(conditions(outcome.case, run.checks[outcome.place[0]], run.plan.settings)) | {"cpu": ""}


def _code(run: Run, outcome: Outcome) -> str:
    case, cell = outcome.place
    return run.checks[case].codes.get(cell, "")


def _is_same_code(before: Run, old: Outcome, after: Run, new: Outcome) -> bool:
    """Format 1 has one hash for all the code of a case. A command may run any code at all."""
    if before.plan.format == after.plan.format == 1:
        hashes = before.checks[old.place[0]].code_hash, after.checks[new.place[0]].code_hash
        return hashes[0] == hashes[1] and (old.cell.spec, old.cell.definition) == (new.cell.spec, new.cell.definition)
    return not new.cell.command and _code(before, old) == _code(after, new) != ""
