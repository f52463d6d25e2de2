"""What a history keeps of one run. A change to these models is a change of format: see docs/formats.md."""

import math
from collections.abc import Mapping
from datetime import datetime

from pydantic import AwareDatetime, Field, PositiveFloat, model_validator

from dropbench.results.difference import conditions
from dropbench.results.folder import Run
from dropbench.results.outcomes import SAME_CODE, Outcome, Outcomes
from dropbench.results.records import NOISE_BAND, Case, Digest, Origin, Record, origin_in_format_1

HISTORY_FORMAT = 2
NEW_REFERENCE, FAILED, NOT_JUDGED = "new reference", "failed", "not judged"
STEPS = ("faster", "slower")
# Why a cell's code becomes the reference without a step.
FIRST_NIGHT, REPLACED = "this is its first night", "its reference can no longer run"

Key = tuple[str, str, str, str]  # The titles of a workload, an allocator, a measure and a strategy.


class Reference(Record):
    """The code that each night is judged against, until one confirms a step."""

    code: Digest
    run: str  # The night whose code it is.


class NightCell(Record):
    strategy: str  # Its title, passes included.
    status: str
    elapsed_ns: PositiveFloat | None = None
    objects: float | None = None
    ratio: PositiveFloat | None = None  # Its time over the reference's, or in format 1 over the control's.
    low: PositiveFloat | None = None
    high: PositiveFloat | None = None
    error: float | None = Field(default=None, ge=0, le=100)  # In format 1, the log ratio's standard error.
    workers: int = 0
    verdict: str = NOT_JUDGED
    detail: str = ""  # Why it failed, why its reference was replaced, or why it is not judged.
    description: str = ""
    reference: Reference | None = None  # The one that stands after this night.


class NightCase(Record):
    workload: str
    allocator: str
    measure: str
    host: str
    conditions: dict[str, str]  # A change in these moves both sides alike, and is marked as a break.
    code_hash: str
    control_ns: PositiveFloat | None = None  # In format 1.
    cells: list[NightCell]
    noise_band: float = Field(NOISE_BAND, ge=0, lt=1)
    origin: Origin = "generated"
    phrase: str = ""
    description: str = ""


class Night(Record):
    format: int = HISTORY_FORMAT
    run: str  # The name of its folder under runs/.
    number: int = 0  # Nights are in this order, whatever the clock said. Those of format 1 come first, by date.
    added: AwareDatetime
    command: str
    commit: str | None
    dirty: bool
    noise_band: float = Field(ge=0, lt=1)  # The widest of its cases'.
    cases: list[NightCase]

    @model_validator(mode="after")
    def _fill_in_format_1(self) -> "Night":
        for number, case in enumerate(self.cases if self.format == 1 else []):
            origin = origin_in_format_1(case.measure, case.conditions)
            self.cases[number] = case.model_copy(update={"origin": origin, "noise_band": self.noise_band})
        return self

    @property
    def verdicts(self) -> set[str]:
        return {cell.verdict for case in self.cases for cell in case.cells}


def key_of(case: Case | NightCase, strategy: str) -> Key:
    """A timeline is known by its titles alone, so a change in what a label stands for shows as a step."""
    return case.workload, case.allocator, case.measure, strategy


def night_of(run: Run, name: str, number: int, added: datetime, references: Mapping[Key, Reference]) -> Night:
    """From a run in which each cell was timed beside its reference, if it had one."""
    plan, outcomes, cases = run.plan, Outcomes(run), []
    for index, (case, own) in enumerate(zip(plan.cases, outcomes.by_case, strict=True)):
        check = run.checks[index]
        cells = [
            _cell(each, Reference(code=check.codes.get(each.place[1], ""), run=name), references)
            for each in own
            if not each.cell.is_earlier
        ]
        cases.append(
            NightCase(
                **case.model_dump(include={"workload", "allocator", "measure", "origin", "phrase", "description"}),
                host=check.host.name,
                conditions=conditions(case, check, plan.settings),
                code_hash=check.code_hash,
                noise_band=plan.noise_band(case),
                cells=cells,
            )
        )
    facts = plan.model_dump(include={"command", "commit", "dirty"})
    return Night(run=name, number=number, added=added, noise_band=outcomes.band, cases=cases, **facts)


def _cell(outcome: Outcome, tonight: Reference, references: Mapping[Key, Reference]) -> NightCell:
    reference = references.get(key_of(outcome.case, outcome.cell.title))
    verdict, detail = _verdict(outcome)
    is_judged = verdict in (*STEPS, "same", "unclear", SAME_CODE)
    ratio, low, high = map(_stored, outcome.estimate) if is_judged else (None, None, None)
    return NightCell(
        strategy=outcome.cell.title,
        description=outcome.cell.description,
        status=outcome.status,
        elapsed_ns=_stored(outcome.elapsed_ns),
        objects=outcome.counts.get("objects"),
        ratio=ratio,
        low=low,
        high=high,
        workers=outcome.workers,
        verdict=verdict,
        detail=detail,
        reference=tonight if verdict in (*STEPS, NEW_REFERENCE) else reference,
    )


def _verdict(outcome: Outcome) -> tuple[str, str]:
    earlier, note = outcome.baseline, outcome.cell.note
    if not outcome.has_time:
        return FAILED, outcome.detail
    if earlier and earlier.has_failed:
        return NEW_REFERENCE, f"{REPLACED}: {earlier.status}, {earlier.detail}"
    if earlier:
        return outcome.verdict, ""
    if note == FIRST_NIGHT:
        return NEW_REFERENCE, ""
    return NEW_REFERENCE if note.startswith(REPLACED) else NOT_JUDGED, note


def _stored(value: float) -> float | None:
    return None if math.isnan(value) else float(f"{value:.10g}")
