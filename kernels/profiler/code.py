"""The functions of an ELF file: which one an address is in, what it is called, and what part it has in freeing."""

from collections import deque
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from iced_x86 import Decoder
from numpy.typing import NDArray

from dropbench.kernels.profiler.names import source_name
from dropbench.kernels.toolchain.binary import Elf

Activity: TypeAlias = Literal["loop", "free", "allocate"]

# Where each activity is entered: in Lean's runtime, the C and C++ libraries, and mimalloc.
ENTRIES: dict[Activity, str] = {
    "loop": "lean_dec_ref_cold lean_del lean_del_core",
    "free": "free free_sized lean_free_object lean_free_small mi_free mi_free_size _ZdlPv _ZdlPvm _ZdaPv _ZdaPvm",
    "allocate": "malloc calloc realloc lean_alloc_object lean_alloc_small lean_alloc_small_object_core _Znwm _Znam "
    "mi_malloc mi_malloc_small mi_calloc mi_realloc mi_new mi_heap_malloc mi_heap_malloc_small "
    "mi_theap_malloc mi_theap_malloc_small",
}
_MOST_CALLS_DEEP = 4
_UNWIND_TABLE = b"\x01\x1b\x03\x3b"  # How linkers start .eh_frame_hdr: version 1, with offsets of 32 bits.
_LOCAL = 0  # A symbol's binding.


class Code:
    """A function is known by the address at which it starts."""

    def __init__(self, path: Path) -> None:
        self._elf = Elf(path)
        symbols = self._elf.symbols
        self._numbers = np.flatnonzero(symbols.is_function)
        self._named = symbols.rows["value"][self._numbers].astype(np.int64)
        self._public = self._named[symbols.rows["info"][self._numbers] >> 4 != _LOCAL]
        self._text = self._elf.extent(".text")
        self._starts = np.unique(np.concatenate([[0, self._text.stop], self._named, self._unwound()]))
        self._number_at = dict(zip(self._named.tolist(), self._numbers.tolist(), strict=True))

    def functions_at(self, addresses: NDArray[np.int64]) -> list[int]:
        return list(self._starts[np.searchsorted(self._starts, addresses, side="right") - 1].tolist())

    def name(self, function: int) -> str:
        if function in self._number_at:
            return source_name(self._elf.symbols.name(self._number_at[function]))
        return f"unnamed code in {self._elf.path.name}"

    @cached_property
    def activities(self) -> dict[int, Activity]:
        """For the entries, and for the private functions that they call.

        Much of an allocator's time is in functions that a stripped library does not name, so they are found by
        following calls. One that serves two activities goes to the nearer entry.
        """
        found: dict[int, Activity] = {}
        for activity, names in ENTRIES.items():
            found |= {entry.offset: activity for entry in map(self._elf.function, names.split()) if entry}
        pending = deque((function, 1) for function in found)
        while pending:
            function, depth = pending.popleft()
            for callee in self._callees(function) if depth <= _MOST_CALLS_DEEP else ():
                if callee not in found and callee not in self._public:
                    found[callee] = found[function]
                    pending.append((callee, depth + 1))
        return found

    def _unwound(self) -> NDArray[np.int64]:
        """The table for unwinding the stack lists every function, named or not."""
        section = self._elf.extent(".eh_frame_hdr")
        if not section or not (table := self._elf.read(section.start, len(section))).startswith(_UNWIND_TABLE):
            return np.zeros(0, np.int64)
        return np.asarray(np.frombuffer(table, "<i4", offset=12)[::2].astype(np.int64) + section.start)

    def _callees(self, function: int) -> list[int]:
        """Those that it calls or jumps to directly, in this file's own code."""
        end = int(self._starts[np.searchsorted(self._starts, function, side="right")])
        targets = {
            each.near_branch_target for each in Decoder(64, self._elf.read(function, end - function), ip=function)
        }
        return self.functions_at(np.array(sorted(filter(self._text.__contains__, targets)), np.int64))
