"""A night: tonight's code beside the references that a history keeps. Nothing else runs code from a folder."""

import shutil

from dropbench.errors import InputError
from dropbench.harness.benches.subjects import subject_of
from dropbench.harness.regression.pairing import as_earlier, paired, why_never_paired
from dropbench.kernels.catalog import kept
from dropbench.results.folder import Run
from dropbench.results.history.folder import CODE, RUNS, History, add_night, name_of, next_night
from dropbench.results.history.night import FIRST_NIGHT, REPLACED, key_of
from dropbench.results.records import Case, Cell, Plan


def against_references(plan: Plan, history: History) -> Plan:
    references = history.references()

    def earlier_of(case: Case, cell: Cell) -> Cell | str:
        if reason := why_never_paired(cell):
            return reason
        if not (reference := references.get(key_of(case, cell.title))):
            return FIRST_NIGHT
        earlier = as_earlier(cell, "reference", kept=reference.code)
        try:
            kept.restore(reference.code, history.folder / CODE)
            subject_of(case.model_copy(update={"cells": [earlier, cell]}), plan.settings)
        except InputError as error:
            return f"{REPLACED}: {error}"
        return earlier

    return paired(plan, "the reference", earlier_of)


def record(history: History, run: Run) -> History:
    """The night's file comes last, so that all which it names is there. The caller holds the history's lock."""
    night = next_night(history, run)
    shutil.copytree(run.folder, history.folder / RUNS / name_of(run), dirs_exist_ok=True)
    for reference in (cell.reference for case in night.cases for cell in case.cells):
        if reference and reference.run == night.run:
            kept.save(reference.code, history.folder / CODE)
    return add_night(history, night)
