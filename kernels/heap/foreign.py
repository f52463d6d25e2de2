"""Loading C strategies, and standing in for the `free` that they call."""

import ctypes
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dropbench.kernels.toolchain.binary import Elf
from dropbench.kernels.toolchain.load import FREES, PROCESS, address_in

_foreign_files: set[str] = set()


class _Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    file: str


def _mappings() -> list[_Mapping]:
    rows = [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines()]
    return [
        _Mapping(*(int(bound, 16) for bound in row[0].split("-")), row[1], row[5])  # type: ignore[call-arg, arg-type]
        for row in rows
        if len(row) == 6 and row[5].startswith("/")
    ]


@cache
def open_library(path: str, *, shared: bool = False) -> ctypes.CDLL:
    """A shared one offers its symbols to the libraries that are opened after it."""
    before = {mapping.file for mapping in _mappings()}
    library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL if shared else ctypes.RTLD_LOCAL)
    _foreign_files.update({mapping.file for mapping in _mappings()} - before, [os.path.realpath(path)])
    with suppress(AttributeError):
        # Lean releases tasks and promises through its task manager. No thread starts until a task does.
        _start_task_manager(address_in(library, "lean_init_task_manager_using"))
    return library


@cache
def _start_task_manager(function: int) -> None:
    ctypes.CFUNCTYPE(None, ctypes.c_uint)(function)(1)


@cache
def _slots(_files: frozenset[str]) -> list[tuple[ctypes.c_int64, int]]:
    """Each place where these files keep the address of a freeing function, made writable, and that address.

    ctypes binds symbols at once, so the linker has filled in every such slot by now.
    """
    # A Python that is not position-independent gives its own stub as `free`, where libraries call the definition.
    holders = [PROCESS, *map(ctypes.CDLL, ["libc.so.6", *os.environ.get("LD_PRELOAD", "").split()])]
    frees = [address_in(holder, name) for holder in holders for name in FREES if hasattr(holder, name)]
    slots = []
    for start, end, permissions, file in _mappings():
        if file in _files and permissions in ("r--p", "rw-p"):
            words = np.ctypeslib.as_array((ctypes.c_int64 * ((end - start) // 8)).from_address(start))
            for index in np.flatnonzero(np.isin(words, frees, kind="sort")).tolist():
                _allow_writing(start + index * 8, 8)
                slots.append((ctypes.c_int64.from_address(start + index * 8), int(words[index])))
    return slots


def _allow_writing(address: int, size: int, besides: int = 0) -> None:
    page = address & -mmap.PAGESIZE
    PROCESS.mprotect(ctypes.c_void_p(page), address + size - page, mmap.PROT_READ | mmap.PROT_WRITE | besides)


def bind(path: str, symbol: str, function: int) -> None:
    """Send an opened library's calls of a symbol to this function."""
    base = ctypes.c_int64.from_address(open_library(path)._handle).value  # A handle starts with the load address.
    for offset in _imports(path).get(symbol, []):
        _allow_writing(base + offset, 8)
        ctypes.c_int64.from_address(base + offset).value = function


@cache
def _imports(path: str) -> dict[str, list[int]]:
    return Elf(Path(path)).imports


def own_frees(runtime: str | None) -> list[int]:
    """The freeing functions of a mimalloc that is compiled into Lean's runtime, which calls them through no slot."""
    library = open_library(runtime, shared=True) if runtime else None
    return [address_in(library, name) for name in ("mi_free", "mi_free_size") if library and hasattr(library, name)]


@contextmanager
def interposed_free(stand_in: int, runtime: str | None) -> Iterator[None]:
    """Send the frees of every opened library, and of those that it brought in, to another function."""
    slots, jump = _slots(frozenset(_foreign_files)), b"\x48\xb8" + stand_in.to_bytes(8, "little") + b"\xff\xe0"
    entries = {function: ctypes.string_at(function, len(jump)) for function in own_frees(runtime)}
    for slot, _ in slots:
        slot.value = stand_in
    for function in entries:
        _allow_writing(function, len(jump), mmap.PROT_EXEC)
        ctypes.memmove(function, jump, len(jump))  # mov rax, stand_in; jmp rax
    try:
        yield
    finally:
        for slot, original in slots:
            slot.value = original
        for function, code in entries.items():
            ctypes.memmove(function, code, len(code))
