"""The notes that each process of an untimed run leaves, if the environment names a folder for them."""

import os

from dropbench.kernels.intrinsics.machine import Address, c_string, extern, inline, stack_words
from dropbench.kernels.intrinsics.process import as_int
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.process_layout import NOTES_VARIABLE, UNTOUCHED

_BUFFER_WORDS = 1024

_getenv, _open, _open_in, _read, _write, _close = map(extern, ("getenv", "open", "openat", "read", "write", "close"))
_variable, _untouched, _own_map = map(c_string, (NOTES_VARIABLE, UNTOUCHED, "/proc/self/maps"))


@inline
def is_noting() -> bool:
    return bool(_getenv(_variable()) != NULL)


@inline
def _append_to(name: Address) -> int:
    folder = as_int(_open(_getenv(_variable()), os.O_RDONLY | os.O_DIRECTORY, 0))
    file = as_int(_open_in(folder, name, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600))
    _close(folder)
    return file


@inline
def note(name: Address) -> None:
    if is_noting():
        _close(_append_to(name))


@inline
def note_memory_map() -> None:
    """Linux hands the map out in whole lines, so processes that append at once do not garble it."""
    source, file = as_int(_open(_own_map(), os.O_RDONLY, 0)), _append_to(_untouched())
    buffer = stack_words(_BUFFER_WORDS)
    while True:
        length = _read(source, buffer, _BUFFER_WORDS * WORD)
        if length <= 0:
            break
        _write(file, buffer, length)
    _close(source)
    _close(file)
