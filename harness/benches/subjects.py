"""Which kind of workload a spec names."""

from pkgutil import resolve_name

from dropbench.harness.benches.base import Subject
from dropbench.harness.benches.graph.subject import GraphSubject
from dropbench.results.records import Case, Settings
from dropbench.workloads.programs.catalog import path_of
from dropbench.workloads.spec import Spec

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
    return subject_with_measure(case.measure)(case, settings)
