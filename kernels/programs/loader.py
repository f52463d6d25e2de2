"""A compiled program in this process. Workers use this, so it brings in neither Numba nor the compiler."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from dropbench.kernels.heap.arena import Arena, untouched
from dropbench.kernels.heap.install import install_function
from dropbench.kernels.heap.real import reset_allocator
from dropbench.kernels.layout import PAGE_SHIFT, WORD, State
from dropbench.kernels.programs.globals import BUILT, SMALL_CASCADE, STATUS_AT, SYMBOL, WANTED_AT, Global
from dropbench.kernels.toolchain.load import STATE, Library
from dropbench.workloads.ir.interpret.counts import Counts, Execution
from dropbench.workloads.ir.interpret.traps import Cause, MemoryFault, Trap

FRAMES_BYTES = 64 << 20
_LARGE_CASCADES = 1 << 24


class Layout(NamedTuple):
    """Offsets are into the program's globals, apart from `pointers`, which are into `statics`."""

    constants: tuple[int, ...]
    eager: tuple[int, ...]
    statics_at: int
    statics: bytes
    pointers: tuple[int, ...]
    literals: bytes  # They follow the statics.
    sites: tuple[Cause, ...]
    has_stack_objects: bool

    def as_json(self) -> bytes:
        return json.dumps(self._asdict(), default=bytes.hex).encode()

    @classmethod
    def of_json(cls, text: bytes) -> Self:
        facts = json.loads(text)
        facts |= {name: bytes.fromhex(facts[name]) for name in ("statics", "literals")}
        return cls(**facts | {"sites": tuple(Cause(*site) for site in facts["sites"])})


class Memory:
    """Where programs run. On the flat allocator, the shadow stack takes the arena's first pages."""

    def __init__(self, heap_bytes: int, stack_bytes: int, *, flat: bool, huge_pages: bool = False) -> None:
        self.heap_bytes, self.stack_bytes = heap_bytes, stack_bytes
        self.arena = Arena(FRAMES_BYTES + heap_bytes, huge_pages=huge_pages) if flat else None
        self._frames = self.arena.words if self.arena else untouched(FRAMES_BYTES)
        self.frames = self._frames.ctypes.data
        self.persistent = untouched(heap_bytes // 2 + WORD)  # No object takes under two words.

    def reset(self) -> None:
        """Make the allocator forget earlier runs."""
        if self.arena:
            self.arena.reset()
            STATE[State.FRESH] += FRAMES_BYTES
        else:
            reset_allocator()

    def blocks_in_use(self) -> int:
        """On the flat allocator. What stack objects did to their pages is wiped first."""
        assert self.arena
        self.arena.pages[: FRAMES_BYTES >> PAGE_SHIFT] = 0
        return self.arena.blocks_in_use()


class Loaded:
    """One build of a program, with globals of its own. A trap raises `Trap`, and may leave garbage behind."""

    def __init__(self, code: Path, layout: Layout, memory: Memory, symbols: Mapping[str, int] = {}) -> None:
        self.layout, self.memory = layout, memory
        literals_at = layout.statics_at + len(layout.statics)
        self.words = np.frombuffer(bytearray(bytes(literals_at) + layout.literals), np.int64)
        self.library = Library(code, {SYMBOL: self.words.ctypes.data, **symbols})
        self._wanted = list(layout.eager)
        self._image, self._pointers = np.frombuffer(layout.statics, np.uint8), np.array(layout.pointers, np.int64)
        image = self.words.ctypes.data + layout.statics_at, self._image.ctypes.data, len(self._image)
        self._plan = np.array([*image, *(self._pointers.ctypes.data + np.array([0, self._pointers.nbytes]))])

    def __getitem__(self, word: Global) -> int:
        return int(self.words[word])

    @property
    def answer(self) -> int:
        """Of the last run."""
        return self[Global.ANSWER] % 2**64

    @property
    def persistent_objects(self) -> int:
        """How many heap objects the constants hold."""
        return (self[Global.PERSISTENT] - self.memory.persistent.ctypes.data) // WORD

    @contextmanager
    def fresh(self) -> Iterator[None]:
        """For one start-up and run, with the installed strategy.

        Constants that a run had to build on first use are built by every later start-up. So after one
        run, `run` is the steady state, and `start_up` is all that the first run did beyond it.
        """
        words, memory = self.words, self.memory
        memory.reset()
        words[: self.layout.statics_at // WORD] = 0
        words[[(constant + WANTED_AT) // WORD for constant in self._wanted]] = 1
        words[[Global.FRAME, Global.FRAMES_START, Global.FRAMES_END]] = memory.frames
        words[Global.FRAMES_END] += FRAMES_BYTES
        words[Global.HEAP_BYTES], words[Global.PERSISTENT] = memory.heap_bytes, memory.persistent.ctypes.data
        yield
        self._wanted = [at for at in self.layout.constants if words[(at + STATUS_AT) // WORD] == BUILT]
        self.library.call("free_persistent", memory.persistent)

    def forget_constants(self) -> None:
        """For a run with another argument, which may need other constants."""
        self._wanted = list(self.layout.eager)

    def start_up(self) -> int:
        """Gives the nanoseconds that it took."""
        return self._guarded("start_up", self._plan.ctypes.data)

    def run(self, arg: int, by: str = "run") -> int:
        """Gives the nanoseconds that it took."""
        return self._guarded(by, arg)

    def _guarded(self, phase: str, argument: int) -> int:
        elapsed_ns = self.library.time("guard", self.library.address(phase), argument, self.memory.stack_bytes)
        if elapsed_ns < 0:
            raise Trap(*self.layout.sites[self[Global.TRAP]])
        return elapsed_ns


class Tally(NamedTuple):
    """What a counting build saw."""

    outcome: Execution
    left_objects: int  # On the heap at the end, apart from constants: leaked manual objects and what they hold.


def count(program: Loaded, arg: int) -> Tally:
    """Run a counting build. Raises `MemoryFault` if it leaks anything but manual objects."""
    program.forget_constants()
    first, built = _count_once(program, arg)
    return _count_once(program, arg)[0] if built else first


def _count_once(program: Loaded, arg: int) -> tuple[Tally, bool]:
    """Also tells whether the run built any constant, whose events it then has among its own."""
    install_function(program.library.address("counted_drop"))
    with program.fresh():
        with _counting(program) as startup:
            program.start_up()
        statuses = [(constant + STATUS_AT) // WORD for constant in program.layout.constants]
        before = program.words[statuses]
        with _counting(program) as counts:
            program.run(arg)
        left = program[Global.LIVE_OBJECTS] - program.persistent_objects
        with _counting(program):
            counts.leaked = program.library.call("free_leaked")
        if lost := program[Global.LIVE_OBJECTS] - program.persistent_objects:
            raise MemoryFault(f"leak: {lost:,} counted objects are never freed")
        outcome = Execution(program.answer, counts, startup, len(program.layout.statics))
        return Tally(outcome, left), bool((program.words[statuses] != before).any())


@contextmanager
def _counting(program: Loaded) -> Iterator[Counts]:
    """The counts are filled in at the end of the block."""
    words, counts = program.words, Counts()
    small, large = np.zeros(SMALL_CASCADE, np.int64), untouched(_LARGE_CASCADES * WORD)
    words[Global.ALLOCATIONS : Global.RELEASES] = 0
    words[Global.PEAK_BYTES] = held = words[Global.LIVE_BYTES]
    words[Global.SMALL_CASCADES], words[Global.LARGE_CASCADES] = small.ctypes.data, large.ctypes.data
    words[Global.LARGE_CASCADES_END] = large.ctypes.data + large.nbytes
    yield counts
    counts.allocations, counts.stack_objects = program[Global.ALLOCATIONS], program[Global.STACK_OBJECTS]
    counts.increments, counts.decrements = program[Global.INCREMENTS], program[Global.DECREMENTS]
    counts.peak_bytes = program[Global.PEAK_BYTES] - int(held)
    counts.cascades = Counter(large[: (program[Global.LARGE_CASCADES] - large.ctypes.data) // WORD].tolist())
    counts.cascades.update({size: int(small[size]) for size in np.flatnonzero(small).tolist()})
