"""Loading object code into this process."""

import ctypes
import mmap
import os
import random
import resource
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from dropbench.kernels.layout import LINE_BYTES, WORD, State
from dropbench.kernels.toolchain import cache, llvm
from dropbench.kernels.toolchain.binary import shifted

Result = TypeVar("Result")

STATE = np.zeros(State.WORDS, np.int64)
PROCESS = ctypes.CDLL(None)
_kernel_thread = ThreadPoolExecutor(1, "kernels")

_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64)  # It takes any number of words.
FREES = ("free", "free_sized", "mi_free", "mi_free_size")  # The functions by which loops free into real allocators.
_PLACEMENT_STEP_BYTES, _PLACEMENT_STEPS = 16, 256  # Loops and stack frames are aligned to 16 bytes.
_COPIES = 8  # Of a strategy's code: two at each alignment within a cache line.
_placement: random.Random | None = None
_round = 0
_gaps: list[mmap.mmap] = []


def vary_placement(seed: int | str) -> None:
    """Give each build that is loaded from now on its own offsets within a page, for its code and its stack.

    Where code and stack lie moves a loop's time by some percent. Workers that each draw other offsets
    average that luck away.
    """
    global _placement
    _placement = random.Random(seed)
    # Forked workers would all map their heaps and libraries at the same addresses. A gap moves those that follow.
    _gaps.append(mmap.mmap(-1, _placement.randrange(1, 4096) * mmap.PAGESIZE, prot=mmap.PROT_READ))


def next_placement() -> None:
    """Turn to another copy of each strategy's code, as a worker does before each round."""
    global _round
    _round += 1


def _offset_bytes() -> int:
    return _placement.randrange(_PLACEMENT_STEPS) * _PLACEMENT_STEP_BYTES if _placement else 0


def on_kernel_thread(work: Callable[[], Result]) -> Result:
    """All native code runs on one thread of its own, as a Lean program does.

    Its stack has the size that `threading.stack_size` held at the first call. And since allocators keep
    an arena for each thread, what Python allocates never comes between the objects of a heap.
    """
    if threading.current_thread().name.startswith("kernels"):
        return work()
    return _kernel_thread.submit(work).result()


def _renew_kernel_thread() -> None:
    global _kernel_thread
    _kernel_thread = ThreadPoolExecutor(1, "kernels")


os.register_at_fork(after_in_child=_renew_kernel_thread)


def address_in(library: ctypes.CDLL, symbol: str) -> int:
    return ctypes.cast(library[symbol], ctypes.c_void_p).value or 0


class Library:
    """One copy of a build's code. `symbols` take the place of the process's own."""

    def __init__(self, entry: Path | str, symbols: Mapping[str, int] = {}, offset_bytes: int | None = None) -> None:
        code = cache.read(Path(entry))
        if code is None:
            raise OSError(f"{entry} has changed or gone since it was compiled")
        frees = {name: address_in(PROCESS, name) for name in FREES if hasattr(PROCESS, name)}
        for name, address in {"dropbench_state": STATE.ctypes.data, **frees, **symbols}.items():
            binding.add_symbol(name, address)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), llvm.target_machine())
        code = shifted(code, _offset_bytes() if offset_bytes is None else offset_bytes)
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        # Arguments that no function reads are pushed on the stack all the same, and move its frame down.
        self._padding = [0] * (_offset_bytes() // WORD)

    def defines(self, name: str) -> bool:
        return bool(self._engine.get_function_address(f"dropbench_{name}"))

    def address(self, name: str) -> int:
        """Of the function `dropbench_NAME`."""
        address: int = self._engine.get_function_address(f"dropbench_{name}")
        if not address:
            raise LookupError(f"no native function {name}")
        return address

    def call(self, name: str, *arguments: int | NDArray[Any]) -> int:
        """Call a native function. An array is passed as its address."""
        return on_kernel_thread(self._bound(name, arguments))

    def time(self, name: str, *arguments: int | NDArray[Any]) -> int:
        """Call a native function that gives the nanoseconds it took, less any spent waiting for the core."""
        return on_kernel_thread(partial(_discounting_preemption, self._bound(name, [*arguments, *self._padding])))

    def _bound(self, name: str, arguments: Sequence[int | NDArray[Any]]) -> Callable[[], int]:
        words = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
        return partial(_FUNCTION(self.address(name)), *map(ctypes.c_int64, words))


class Copies:
    """A build at every alignment, once placement varies. Alignment alone moves a tight loop's time by a tenth.

    Rounds go through the copies in a shuffled order, so that even one worker's median is over them all.
    """

    def __init__(self, entry: Path, symbols: Mapping[str, int]) -> None:
        lines = (_offset_bytes() & -LINE_BYTES for _ in range(_COPIES if _placement else 1))
        offsets = (line + number * _PLACEMENT_STEP_BYTES % LINE_BYTES for number, line in enumerate(lines))
        self._libraries = [Library(entry, symbols, offset) for offset in offsets]
        self._seed = _placement.random() if _placement else 0

    def current(self) -> Library:
        block, turn = divmod(_round, len(self._libraries))
        return random.Random(self._seed + block).sample(self._libraries, len(self._libraries))[turn]


def _discounting_preemption(timed: Callable[[], int]) -> int:
    """The wall clock is the finer one, so the processor clock speaks only when another process cut in."""
    who = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)
    before, started_ns = resource.getrusage(who), time.thread_time_ns()
    elapsed_ns = timed()
    busy_ns, after = time.thread_time_ns() - started_ns, resource.getrusage(who)
    only_preempted = after.ru_nivcsw != before.ru_nivcsw and after.ru_nvcsw == before.ru_nvcsw
    return min(elapsed_ns, busy_ns) if only_preempted else elapsed_ns
