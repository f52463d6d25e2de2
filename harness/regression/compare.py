"""`compare`: the code of two stored runs, timed afresh in the same rounds.

A stored run may be a stranger's. So its code is taken from this user's cache by digest, and never from
the folder or from a file that it names. Its commands and its variables are never used.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dropbench.errors import InputError
from dropbench.harness.benches.subjects import subject_of
from dropbench.harness.host import require_support
from dropbench.harness.plan.provenance import this_host
from dropbench.harness.regression.pairing import as_earlier
from dropbench.harness.run.launch import new_folder, write_tables
from dropbench.kernels.catalog import kept
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.results.folder import Run, read_run
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.records import Case, Cell, Plan, Settings
from dropbench.results.two_runs import NO_VERDICT, NOT_COMPARABLE, Comparison, Shift, match

Execute = Callable[[Plan], Run]
_AGAINST = "commit the earlier code, and repeat the later run with --against that commit"


def compare_runs(
    before: Path, after: Path, settings: Mapping[str, Any], command: str, out: Path | None, execute: Execute
) -> tuple[Comparison, Path]:
    """Gives the comparison, and a folder for its page. `settings` are those of the fresh timing, if one is needed."""
    comparison = match(read_run(before), read_run(after))
    _require_comparable(comparison)
    stored = comparison.after.plan.settings.model_dump(include={"cache", "huge_pages", "noise_band"})
    chosen = Settings.model_validate({**stored, "instructions": False, **settings})
    shifts = [_with_obstacle(comparison, shift, chosen) for shift in comparison.shifts]
    comparison = comparison._replace(shifts=shifts)
    if pending := [shift for shift in shifts if shift.verdict == NO_VERDICT and not shift.detail]:
        fresh = execute(_plan(comparison, pending, chosen, command))
        write_tables(fresh)
        return _with_fresh(comparison, pending, fresh), fresh.folder
    return comparison, _empty_folder(out)


def _require_comparable(comparison: Comparison) -> None:
    refusal = f"{comparison.before.folder} and {comparison.after.folder} are {NOT_COMPARABLE}"
    if not comparison.shifts:
        raise InputError(f"{refusal}: no workload, allocator, measure and strategy is in both; run one command twice")
    if all(shift.verdict == NOT_COMPARABLE for shift in comparison.shifts):
        first = comparison.shifts[0]
        raise InputError(f"{refusal}: on {first.after.case_title}, {first.detail}; repeat one to match")


def _with_obstacle(comparison: Comparison, shift: Shift, settings: Settings) -> Shift:
    """Says in `detail` why a shift that needs a fresh timing cannot have one."""
    if shift.verdict != NO_VERDICT or shift.detail:
        return shift
    case = shift.after.case
    if case.is_command or case.measure not in ("drop", "churn", "run"):
        remedy = "give both commands to one `dropbench time`" if shift.after.cell.command else _AGAINST
        return shift._replace(detail=f"A stored command is never run again. For a verdict, {remedy}.")
    if not all(code and kept.has(code) for code in comparison.codes(shift)):
        return shift._replace(detail=f"Your cache lacks one of the two builds. For a verdict, {_AGAINST}.")
    try:
        if allocator_of(case.allocator).library:
            raise InputError("its allocator is a library that only the run names")
        subject_of(case.model_copy(update={"cells": _pair(comparison, shift, 0)}), settings)
    except InputError as error:
        return shift._replace(detail=f"It cannot be timed again here, since {error}. For a verdict, {_AGAINST}.")
    return shift


def _pair(comparison: Comparison, shift: Shift, place: int) -> list[Cell]:
    old, new = comparison.codes(shift)
    cell = shift.after.cell.model_copy(update={"role": "candidate", "baseline": place, "kept": new, "revision": None})
    return [as_earlier(cell, "before", kept=old), cell]


def _plan(comparison: Comparison, pending: list[Shift], settings: Settings, command: str) -> Plan:
    require_support(settings)
    cases: dict[int, Case] = {}
    cells: dict[int, list[Cell]] = defaultdict(list)
    for shift in pending:
        number = shift.after.place[0]
        cells[number] += _pair(comparison, shift, len(cells[number]))
        cases[number] = shift.after.case.model_copy(update={"cells": cells[number]})
    return Plan(
        kind="run",
        created=datetime.now(UTC),
        command=command,
        commit=comparison.after.plan.commit,
        dirty=comparison.after.plan.dirty,
        host=this_host(),
        settings=settings,
        cases=list(cases.values()),
        against="the earlier run",
    )


def _with_fresh(comparison: Comparison, pending: list[Shift], fresh: Run) -> Comparison:
    """The fresh run holds a pair of cells for each pending shift, in the same order."""
    timed = Outcomes(fresh).all
    pairs = {shift.after: (old, new) for shift, old, new in zip(pending, timed[::2], timed[1::2], strict=True)}

    def judged(shift: Shift, old: Outcome, new: Outcome) -> Shift:
        stored, today = comparison.after.checks[shift.after.place[0]], fresh.checks[new.place[0]]
        if stored.fingerprint != today.fingerprint:
            return shift._replace(detail=f"Its workload has changed since both runs. For a verdict, {_AGAINST}.")
        if new.has_failed:
            return shift._replace(verdict=new.status, detail=new.detail, has_failed=True)
        if old.has_failed:
            return shift._replace(detail=f"The earlier build fails now ({old.status}). For a verdict, {_AGAINST}.")
        return Shift(shift.before, shift.after, new.verdict, old.elapsed_ns, new.elapsed_ns, new.estimate)

    shifts = [judged(shift, *pairs[shift.after]) if shift.after in pairs else shift for shift in comparison.shifts]
    return comparison._replace(shifts=shifts, fresh=fresh)


def _empty_folder(out: Path | None) -> Path:
    """With nothing to time, the folder holds only the page and its summary."""
    if out is None:
        return new_folder(datetime.now(UTC))
    held = {path.name for path in out.glob("[!.]*")}
    if held not in (set(), {"report.html", "summary.md"}):
        raise InputError(f"{out} is not empty; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    return out
