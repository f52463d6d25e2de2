"""Putting each strategy's earlier self into a plan, as the baseline that it is judged against."""

from collections.abc import Callable
from functools import cache

from dropbench.errors import InputError
from dropbench.kernels.catalog import revisions
from dropbench.kernels.catalog.strategies import find, resolve
from dropbench.results.records import Case, Cell, Plan
from dropbench.workloads.spec import Spec

Earlier = Callable[[Case, Cell], Cell | str]  # Gives a cell's earlier self, or else says why it has none.


def paired(plan: Plan, against: str, earlier_of: Earlier) -> Plan:
    """A cell with no earlier self is timed for the record, and never judged."""
    cases = []
    for case in plan.cases:
        cells: list[Cell] = []
        for cell in case.cells:
            earlier = earlier_of(case, cell)
            if isinstance(earlier, str):
                cells.append(cell.model_copy(update={"role": "baseline", "note": earlier}))
            else:
                cells += [earlier, cell.model_copy(update={"role": "candidate", "baseline": len(cells)})]
        cases.append(case.model_copy(update={"cells": cells}))
    return plan.model_copy(update={"against": against, "cases": cases})


def as_earlier(cell: Cell, when: str, *, revision: str | None = None, kept: str | None = None) -> Cell:
    titles = {"strategy": f"{cell.strategy}@{when}", "series": f"{cell.series}@{when}"}
    return cell.model_copy(update={**titles, "role": "baseline", "baseline": 0, "revision": revision, "kept": kept})


def why_never_paired(cell: Cell) -> str | None:
    if cell.command:
        return "it is a command, whose code dropbench does not keep"
    strategy = find(Spec.parse(cell.spec))
    if strategy.is_lean:
        return "it is the installed Lean's own loop"
    return "it is a bound" if strategy.is_bound else None


def against_revision(plan: Plan, revision: str) -> Plan:
    """Each strategy beside itself as it was at this revision of the repository that holds it."""
    if plan.settings.runner != "paired":
        raise InputError("--against needs verdicts, which --runner pyperf does not give; leave that out")
    commit_of = cache(revisions.commit_of)
    commits: dict[str, None] = {}
    reasons = []

    def earlier_of(_: Case, cell: Cell) -> Cell | str:
        if not (reason := why_never_paired(cell)):
            spec = Spec.parse(cell.spec)
            try:
                commit = commit_of(find(spec).path, revision)
                resolve(spec, commit)
                commits[commit[:7]] = None
                return as_earlier(cell, revision, revision=commit)
            except revisions.Absent as absent:
                reason = str(absent)
            except InputError as error:
                raise InputError(f"--against {revision}: {error}") from None
        reasons.append(f"{cell.strategy}: {reason}")
        return reason

    plan = paired(plan, revision, earlier_of)
    if not commits:
        raise InputError(f"--against {revision} has nothing to compare ({reasons[-1]}); name a strategy that git holds")
    named = ", ".join(commit for commit in commits if not revision.startswith(commit))
    return plan.model_copy(update={"against": f"{revision} ({named})" if named else revision})
