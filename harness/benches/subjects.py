"""Which kind of workload a spec names."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from dropbench.harness.benches.base import Prepared, Subject
from dropbench.harness.benches.control import CONTROL_WORKLOAD, Controlled
from dropbench.harness.benches.graph.subject import GraphSubject
from dropbench.kernels.toolchain.build import Build
from dropbench.results.records import Case, Settings
from dropbench.workloads.programs.catalog import path_of
from dropbench.workloads.spec import Key, Spec

COMMAND_MEASURE = "command"

# By measure, and imported only when met. All else is a graph.
SUBJECTS = {
    "run": "dropbench.harness.benches.program.subject:ProgramSubject",
    "program": "dropbench.harness.benches.command.program:LeanProgramSubject",
    COMMAND_MEASURE: "dropbench.harness.benches.command.subject:CommandSubject",
}
_MEASURES = {".ir": "run", ".lean": "program"}  # By a file's suffix.


def subject_with_measure(measure: str) -> type[Subject]:
    found: type[Subject] = resolve_name(SUBJECTS[measure]) if measure in SUBJECTS else GraphSubject
    return found


def subject_class(spec: Spec) -> type[Subject]:
    return subject_with_measure(_MEASURES.get(path_of(spec.name).suffix.lower(), ""))


def subject_of(case: Case, settings: Settings) -> Subject:
    kind = subject_with_measure(case.measure)
    if case.cells[-1].role == "control" and kind is not GraphSubject:
        return _ControlledSubject(case, settings)
    return kind(case, settings)


class _ControlledSubject(Subject):
    """A program, with the control walking a fixed heap between its samples."""

    def __init__(self, case: Case, settings: Settings) -> None:
        super().__init__(case, settings)
        *cells, control = case.cells
        fixed = {"spec": CONTROL_WORKLOAD, "allocator": "flat", "measure": "drop", "cells": [control]}
        self._subject = subject_of(case.model_copy(update={"cells": cells}), settings)
        self._control = GraphSubject(case.model_copy(update=fixed), settings)

    @classmethod
    def keys(cls, spec: Spec) -> Mapping[str, Key]:
        return subject_class(spec).keys(spec)

    def memory_bytes(self) -> int:
        return self._subject.memory_bytes() + self._control.memory_bytes()

    def builds(self) -> list[Build]:
        return self._subject.builds() + self._control.builds()

    def prepare(self, scratch: Path) -> Prepared:
        prepared, control = self._subject.prepare(scratch), self._control.prepare(scratch)
        return prepared._replace(open=partial(Controlled, prepared.open, control.open, len(self.case.cells) - 1))
