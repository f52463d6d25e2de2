"""What a run folder stores. A change to these models is a change of format: see docs/formats.md.

Each field that format 2 added has a default, which is how a file of format 1 is read.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

FORMAT = 2
OK = "ok"
OWN_ALLOCATOR = "own"  # Of a command that keeps the allocator that it has.
MAX_WORKERS = 1000
NOISE_BAND, COMMAND_NOISE_BAND = 0.02, 0.01
# The default time limits. The first two leave room within a minute for the report, and a sweep's takes longer.
RUN_S, SWEEP_S, NIGHT_S, CELL_S = 55, 51, 150, 0.5
COMMAND_S = 60  # For one command under three strategies.

Kind = Literal["run", "sweep", "nightly", "time"]
# A sweep's recommendation is confirmed by workers that had no part in choosing it.
Stage = Literal["main", "confirm"]
# A bound shows what is possible, and is no contender. Only runs of format 1 have a control.
Role = Literal["baseline", "candidate", "bound", "control"]
Origin = Literal["generated", "captured", "program", "command"]
Digest = Annotated[str, Field(pattern="^[0-9a-f]*$")]  # It may name a file of the cache, so it is never a path.
Place = tuple[int, int]  # The numbers of a case and of one of its cells.


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Settings(Record):
    """The options of the command line, of suite files and of the API are derived from these."""

    precision: float | None = _setting(
        None,
        "Measure until every interval is within this share either side. "
        "Without it, until each has a verdict or is within 1%, and is within 2% in any case.",
        gt=0,
        lt=1,
    )
    max_time_s: float | None = _setting(
        None,
        f"Start no more workers after this long. Without it, about a minute, or a minute for each command, "
        f"or {NIGHT_S} s for a night.",
        gt=0,
        le=1e7,
    )
    workers: int | None = _setting(
        None, "Time every cell in just this many fresh processes, and not until it is clear.", ge=1, le=MAX_WORKERS
    )
    budget_s: float | None = _setting(
        None, "The wall time for each cell, over all its workers. With a number of workers, 1.5.", gt=0, le=86400
    )
    noise_band: float | None = _setting(
        None, "Differences within it are 'same'. Without it, 2%, or 1% for commands.", ge=0, lt=1
    )
    timeout_s: float | None = _setting(
        None, "The limit for one sample. Without it, 10, and more for a large heap or a program.", gt=0, le=86400
    )
    runner: Literal["paired", "pyperf"] = _setting("paired", "The scheduler. pyperf's gives times but no verdicts.")
    cache: Literal["warm", "cold"] = _setting("warm", "Read the heap before each sample, or evict it.")
    huge_pages: bool = _setting(False, "Put heaps on transparent huge pages.")
    instructions: bool | None = _setting(
        None, "Count instructions by callgrind. Without it, all but commands are counted, if valgrind is installed."
    )
    turns: bool = _setting(True, "Let large heaps take turns on one core, and commands too where that is safe.")
    ignore_failure: bool = _setting(False, "Time a command even if it exits with an error.")
    seed: int = _setting(0, "The seed of the order of cells, and of the placement of code.", ge=0)


class Cell(Record):
    """One strategy, with one arm of passes, on a case. Or else one command."""

    strategy: str  # The label, or else the spec.
    spec: str
    definition: dict[str, str]  # The name and every key's value: equal definitions are comparable.
    passes: str = ""
    role: Role = "candidate"
    series: str  # The title before a sweep varied it.
    varied: dict[str, int | float | str] = {}
    description: str = ""
    command: str = ""  # Set if the cell is a command. Its spec then names no strategy.
    baseline: int = Field(0, ge=0)  # The cell that its ratio is over. It comes earlier in the case.
    revision: str | None = None  # Set if the cell is the strategy as it was at this commit.
    kept: Digest | None = None  # Set if the cell is machine code that an earlier run left in the cache.
    note: str = ""  # In a run against earlier code, why this cell has no earlier self.

    @property
    def title(self) -> str:
        return f"{self.strategy} + {self.passes}" if self.passes else self.strategy

    @property
    def is_earlier(self) -> bool:
        """Is it earlier code, against which today's is judged?"""
        return self.role == "baseline" and (self.revision is not None or self.kept is not None)


class Setup(Record):
    """Where and how a case's commands run."""

    folder: str
    prepare: str = ""
    input: str = ""
    copy_project: bool = False


class Case(Record):
    """One workload on one allocator, by one measure. Its cells are timed together, and the first is a baseline."""

    workload: str  # The label, or else the spec.
    spec: str
    definition: dict[str, str]
    allocator: str
    measure: str
    series: str
    varied: dict[str, int | float | str] = {}
    cells: list[Cell]
    origin: Origin = "generated"
    phrase: str = ""  # What a sentence calls it, such as "a shuffled array of 1M objects".
    description: str = ""
    allocator_description: str = ""
    setup: Setup | None = None  # Set if its samples are whole commands.

    @property
    def is_command(self) -> bool:
        return self.setup is not None


def origin_in_format_1(measure: str, definition: dict[str, str]) -> Origin:
    if measure in ("drop", "churn"):
        return "generated" if "cascade" in definition else "captured"
    return "command" if measure == "program" else "program"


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
    against: str | None = None  # What the earlier code is called, if each strategy is timed beside its own.
    note: str = ""  # What a reader must know about which code was measured.

    @model_validator(mode="after")
    def _fill_in_format_1(self) -> "Plan":
        """Format 1 stored no origins, and knew the one bound only by its name."""
        for number, case in enumerate(self.cases if self.format == 1 else []):
            for index, cell in enumerate(case.cells):
                if cell.role == "candidate" and cell.definition.get("name") == "floor":
                    case.cells[index] = cell.model_copy(update={"role": "bound"})
            self.cases[number] = case.model_copy(update={"origin": origin_in_format_1(case.measure, case.definition)})
        return self

    def noise_band(self, case: Case) -> float:
        if self.settings.noise_band is not None:
            return self.settings.noise_band
        return COMMAND_NOISE_BAND if case.is_command else NOISE_BAND

    @property
    def max_time_s(self) -> float:
        """For a run that measures until its answer is clear."""
        settings = self.settings
        if settings.max_time_s is not None:
            return settings.max_time_s
        if settings.budget_s is not None:
            return settings.budget_s * sum(len(case.cells) for case in self.cases)
        commands_s = sum(COMMAND_S * max(1, len(case.cells) / 3) for case in self.cases if case.is_command)
        other_cells = sum(len(case.cells) for case in self.cases if not case.is_command)
        least_s = {"nightly": NIGHT_S, "sweep": SWEEP_S}.get(self.kind, RUN_S)
        return commands_s + (max(least_s, CELL_S * other_cells) if other_cells else 0)


class Failure(Record):
    case: int
    cell: int
    status: str
    detail: str


class CommandFacts(Record):
    """How a case's commands were timed, and what they printed."""

    turns: bool
    slice_s: float  # 0 without turns.
    pinned: bool
    clock: Literal["cpu", "wall"]  # The one that `elapsed_ns` is read from.
    repeats: int  # The runs behind one sample.
    reason: str  # One sentence on how they were timed, and why.
    compared: list[str]  # Of "stdout" and "stderr", those that had to match the stock run's.
    endings: dict[int, str]  # By cell, the last lines of its output.
    files: list[str]  # Those that the fingerprint covers.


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
    codes: dict[int, Digest] = {}  # By cell, the digest of the machine code that it times.
    command: CommandFacts | None = None
    takes_turns: bool = False  # Then all its cells run at once on one core, in alternating slices.
    close_cells: list[int] = []  # Otherwise these do, in workers of their own: the baseline and those near its time.
    spent_s: float = 0  # The wall time of preparing and checking.


class Timing(Record):
    case: int
    cell: int
    # A value per round under "elapsed_ns", and under the name of each phase or other reading.
    samples: dict[str, list[float]]


class Worker(Record):
    """The samples of one fresh process (one for each allocator): the independent unit of the statistics."""

    index: int
    stage: Stage = "main"
    host: Host
    waiting_share: float = 0  # Of its wall time, spent off the core.
    spent_s: float = 0  # Its wall time, less any pause.
    timings: list[Timing]
    failures: list[Failure] = []

    @property
    def cases(self) -> set[int]:
        return {each.case for each in self.timings} | {each.case for each in self.failures}


class Batch(Record):
    """One file of a run's samples/ folder. All that it holds was finished together."""

    checks: list[Check] = []
    instructions: dict[int, dict[int, float]] = {}  # By case and cell. They join the check's counts.
    workers: list[Worker] = []
