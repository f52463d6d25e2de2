"""The two halves of a kind of workload: a Subject in the coordinator, and its Bench in each worker."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from dropbench.errors import CellError, InputError
from dropbench.kernels.toolchain.build import Build
from dropbench.workloads.spec import Key, Spec

if TYPE_CHECKING:
    from dropbench.results.records import Case, Cell, Check, CommandFacts, Settings

# Taking turns adds a like time to every cell, for refilling caches, which draws a large ratio towards 1.
# A ratio beyond this needs no turns to be seen.
MOST_UNEQUAL = 1.5
STACK_BYTES = 8 << 20  # What Linux gives a program by default.


class Bench(ABC):
    """A case, resident in a worker. Cells are known by their index, and fail by raising CellError.

    A crash or a hang needs no handling here: the coordinator blames the cell and starts a new worker.
    """

    @abstractmethod
    def check(self, cell: int) -> Mapping[str, float]:
        """Prove the cell right, untimed. Gives its exact counts, with the number freed as `objects`."""

    @abstractmethod
    def sample(self, cell: int) -> Mapping[str, float]:
        """Restore, then time once. Gives `elapsed_ns`, and any phases under other names ending in `_ns`."""

    def sample_within(self, cell: int, turn: AbstractContextManager[None]) -> Mapping[str, float]:
        """`sample`, with just the timed part inside `turn`. It is needed if `Prepared.heap_bytes` is set."""
        raise NotImplementedError

    def round(self, cells: Sequence[int]) -> Mapping[int, Mapping[str, float] | CellError]:
        """Time these cells at once, starting in this order, if `Prepared.together`. An error fails its cell alone."""
        raise NotImplementedError

    def inspect(self, cell: int) -> Mapping[str, Any]:
        """What `dropbench inspect` wants of a checked run."""
        return self.check(cell)

    def run_under_callgrind(self, cell: int) -> None:
        """Restore, then run once between callgrind's requests, ending in one dump."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None:
        """Give back the memory, before the next case takes its own."""


class Proof(NamedTuple):
    """The check of a case that made its untimed runs while it was prepared, as a command does."""

    counts: Mapping[int, Mapping[str, float]]  # By cell, for those that passed.
    failures: Mapping[int, tuple[str, str]]  # By cell, a status and its detail.
    sample_s: Mapping[int, float]
    facts: "CommandFacts"
    outputs: Mapping[str, Path]  # Files to keep in the run's folder, by name.


class Prepared(NamedTuple):
    """What workers need of a case. It is pickled for them, so `open` must not bring in heavy imports."""

    open: Callable[[], Bench]
    fingerprint: str  # Of the workload's content.
    shape: Mapping[str, float]
    timeout_s: float  # For one sample.
    copies: int = 1  # Of the workload in one timed call. Times and counts are per copy.
    stack_bytes: int = STACK_BYTES
    threaded: bool = False  # Then its workers are not pinned to one core.
    countable: bool = False  # Does its bench have `run_under_callgrind`?
    exits: Mapping[int, tuple[str, str]] = {}  # The status and detail that an exit of native code stands for.
    # Its bench times a whole round at once, in processes of their own. It pins them and times them out itself.
    together: bool = False
    heap_bytes: int = 0  # Set if forked copies of its bench can take turns, each with a heap of this size.
    proof: Proof | None = None  # With one, no worker checks or counts the case.


class Subject(ABC):
    """A case in the coordinator. Making one is cheap, and raises InputError for all that can be told early."""

    measures: ClassVar[tuple[str, ...]]  # That suit it. The first is the default.
    takes_passes: ClassVar[bool] = False
    runs_commands: ClassVar[bool] = False  # Then its case has a `Setup`.
    baseline: ClassVar[str] = "dfs"  # The strategy that a sweep is judged against.

    def __init__(self, case: "Case", settings: "Settings") -> None:
        self.case, self.settings = case, settings
        self.earlier: Check | None = None

    @classmethod
    @abstractmethod
    def keys(cls, spec: Spec) -> Mapping[str, Key]:
        """The keys that this workload takes."""

    @classmethod
    def cells(cls, loops: Sequence["Cell"], passes: Sequence[str]) -> list["Cell"]:
        """The cells of a case, baseline first, given one for each strategy and the arms of passes asked for."""
        if not cls.takes_passes:
            return list(loops)
        from dropbench.workloads.ir.passes.registry import pass_names

        arms = dict.fromkeys(pass_names(text.lower()) for text in ["none", *passes])
        titles = ["all" if names == pass_names("all") else ",".join(names) for names in arms]
        return [loop.model_copy(update={"passes": title}) for loop in loops for title in titles]

    def memory_bytes(self) -> int:
        """About the most that preparing or timing the case holds at once."""
        return 0

    @abstractmethod
    def builds(self) -> list[Build]:
        """All are compiled, together with those of other cases, before `prepare` is called."""

    def code(self, cell: int) -> str:
        """A digest of the machine code that a cell times, which `Cell.kept` may then name. Empty if it is not ours."""
        return ""

    def resume(self, check: "Check") -> None:
        """Called before `prepare` if an earlier attempt checked the case already."""
        self.earlier = check

    @abstractmethod
    def prepare(self, scratch: Path) -> Prepared:
        """Do the work that workers need not repeat. All cases of a run share `scratch`."""

    def inspect(self, scratch: Path, ask: Callable[[Prepared], Mapping[str, Any]], *, order: bool) -> dict[str, Any]:
        """The shape, and the first cell's counts. `ask` has a worker run `Bench.inspect`."""
        if order:
            raise InputError(f"--order lists the objects of a graph, and {self.case.workload} is none; leave it out")
        prepared = self.prepare(scratch)
        return {**prepared.shape, **ask(prepared)}
