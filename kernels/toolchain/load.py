"""Loading object code into this process."""

import ctypes
import resource
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from dropbench.kernels.layout import State
from dropbench.kernels.toolchain import cache, llvm

STATE = np.zeros(State.WORDS, np.int64)
PROCESS = ctypes.CDLL(None)
_kernel_thread = ThreadPoolExecutor(1, "kernels")


def on_kernel_thread(work: Callable[[], int]) -> int:
    """All native code runs on one thread of its own, as a Lean program does.

    Its stack has the size that `threading.stack_size` held at the first call. And since allocators keep
    an arena for each thread, what Python allocates never comes between the objects of a heap.
    """
    if threading.current_thread().name.startswith("kernels"):
        return work()
    return _kernel_thread.submit(work).result()


def address_in(library: ctypes.CDLL, symbol: str) -> int:
    return ctypes.cast(library[symbol], ctypes.c_void_p).value or 0


class Library:
    """One copy of a build's code. `symbols` take the place of the process's own."""

    def __init__(self, entry: Path | str, symbols: Mapping[str, int] = {}) -> None:
        code = cache.read(Path(entry))
        if code is None:
            raise OSError(f"{entry} has changed or gone since it was compiled")
        shared = {"dropbench_state": STATE.ctypes.data, "free": address_in(PROCESS, "free")}
        for name, address in {**shared, **symbols}.items():
            binding.add_symbol(name, address)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), llvm.target_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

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
        return on_kernel_thread(partial(_discounting_preemption, self._bound(name, arguments)))

    def _bound(self, name: str, arguments: Sequence[int | NDArray[Any]]) -> Callable[[], int]:
        words = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
        return partial(ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(words))(self.address(name)), *words)


def _discounting_preemption(timed: Callable[[], int]) -> int:
    """The wall clock is the finer one, so the processor clock speaks only when another process cut in."""
    who = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)
    before, started_ns = resource.getrusage(who), time.thread_time_ns()
    elapsed_ns = timed()
    busy_ns, after = time.thread_time_ns() - started_ns, resource.getrusage(who)
    only_preempted = after.ru_nivcsw != before.ru_nivcsw and after.ru_nvcsw == before.ru_nvcsw
    return min(elapsed_ns, busy_ns) if only_preempted else elapsed_ns
