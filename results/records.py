"""What a run folder stores. A change to these models is a change of format: see docs/formats.md."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1
OK = "ok"

Kind = Literal["run", "sweep", "nightly"]
# A sweep's recommendation is confirmed by workers that had no part in choosing it.
Stage = Literal["main", "confirm"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Settings(Record):
    runner: Literal["paired", "pyperf"] = "paired"
    workers: int = Field(10, ge=1, le=1000)
    budget_s: float = Field(1.5, gt=0, le=86400)  # Wall time for each cell, over all workers.
    timeout_s: float | None = Field(None, gt=0, le=86400)  # For one sample. By default, by the workload's size.
    cache: Literal["warm", "cold"] = "warm"
    huge_pages: bool = False
    noise_band: float = Field(0.02, ge=0, lt=1)
    instructions: bool = True
    seed: int = Field(0, ge=0)  # Of the order of cells.


class Cell(Record):
    """One strategy, with one arm of passes, on a case."""

    strategy: str  # The label, or else the spec.
    spec: str
    definition: dict[str, str]  # The name and every key's value: equal definitions are comparable.
    passes: str = ""
    role: Literal["baseline", "candidate", "control"] = "candidate"
    series: str  # The title before a sweep varied it.
    varied: dict[str, int | float | str] = {}

    @property
    def title(self) -> str:
        return f"{self.strategy} + {self.passes}" if self.passes else self.strategy


class Case(Record):
    """One workload on one allocator, by one measure. Its cells are timed together; the first is the baseline."""

    workload: str  # The label, or else the spec.
    spec: str
    definition: dict[str, str]
    allocator: str
    measure: str
    series: str
    varied: dict[str, int | float | str] = {}
    cells: list[Cell]


class Host(Record):
    name: str
    cpu: str
    system: str
    versions: dict[str, str]
    variables: dict[str, str]  # Of the environment, that tune Numba or an allocator.
    code_hash: str  # Of the kernel sources.


class Plan(Record):
    format: int = FORMAT
    kind: Kind
    created: datetime
    command: str
    commit: str | None  # Of the working folder, where that is under git.
    dirty: bool
    host: Host  # Where the plan was made. Each check and worker names its own.
    distributed: bool = False
    settings: Settings
    cases: list[Case]


class Failure(Record):
    case: int
    cell: int
    status: str
    detail: str


class Check(Record):
    """What the untimed pass learnt of a case."""

    case: int
    host: Host
    fingerprint: str  # Of the workload's content.
    code_hash: str  # Of the code under test, users' own files included.
    shape: dict[str, int | float]
    counts: dict[int, dict[str, int | float]]  # By cell. `objects` is the number freed in one sample.
    failures: list[Failure]
    sample_s: dict[int, float]  # By cell, the wall time of one sample with its restore.
    timed_s: dict[int, float]  # The part of that on the clock.


class Timing(Record):
    case: int
    cell: int
    # A value per round under "elapsed_ns", and under the name of each phase that makes it up.
    samples: dict[str, list[float]]


class Worker(Record):
    """The samples of one fresh process (one for each allocator): the independent unit of the statistics."""

    index: int
    stage: Stage = "main"
    host: Host
    waiting_share: float = 0  # Of its wall time, spent off the core.
    timings: list[Timing]
    failures: list[Failure] = []

    @property
    def cases(self) -> set[int]:
        return {each.case for each in self.timings} | {each.case for each in self.failures}


class Batch(Record):
    """One file of a run's samples/ folder. All that it holds was finished together."""

    checks: list[Check] = []
    workers: list[Worker] = []
