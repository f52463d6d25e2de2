"""Loading object code into this process."""

import ctypes
import resource
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from dropbench.kernels.layout import State
from dropbench.kernels.native import cache, llvm

STATE = np.zeros(State.WORDS, np.int64)
PROCESS = ctypes.CDLL(None)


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
        words = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
        result: int = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(words))(self.address(name))(
            *words
        )
        return result

    def time(self, name: str, *arguments: int | NDArray[Any]) -> int:
        """Call a native function that gives the nanoseconds it took, less any spent waiting for the core.

        The wall clock is the finer one, so the processor clock speaks only when another process cut in.
        """
        before, started_ns = resource.getrusage(resource.RUSAGE_SELF), time.thread_time_ns()
        elapsed_ns = self.call(name, *arguments)
        busy_ns, after = time.thread_time_ns() - started_ns, resource.getrusage(resource.RUSAGE_SELF)
        only_preempted = after.ru_nivcsw != before.ru_nivcsw and after.ru_nvcsw == before.ru_nvcsw
        return min(elapsed_ns, busy_ns) if only_preempted else elapsed_ns
