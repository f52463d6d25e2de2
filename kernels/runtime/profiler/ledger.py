"""Finding one's way in the ledger. Apart from `open_ledger`, all of this is safe in a signal handler."""

import mmap
import os
from time import CLOCK_THREAD_CPUTIME_ID

from dropbench.kernels.intrinsics.machine import (
    Address,
    address_of,
    atomic_swap_if,
    c_string,
    extern,
    inline,
    likely,
    load,
    load_u8,
    native,
    stack_words,
    store,
    store_u8,
)
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.profiler import layout
from dropbench.kernels.profiler.layout import Own, Place, Total

_own, _loader = address_of("dropbench_profiler"), address_of("_r_debug")
_variable, _own_program = c_string(layout.LEDGER_VARIABLE), c_string("/proc/self/exe")
_getenv, _open, _close, _readlink = map(extern, ("getenv", "open", "close", "readlink"))
_create_key, _copy_text, _clock_gettime = map(extern, ("pthread_key_create", "strncpy", "clock_gettime"))
map_memory = extern("mmap")

_FIRST_FILE_AT = 8  # In the loader's r_debug. Below are the fields of a link_map, as <link.h> has them.
_BASE_AT, _NAME_AT, _NEXT_AT = 0, 8, 24
_MOST_PROBES = 64
_LARGE_PRIME = 2**53 - 111
_PATH_BYTES = layout.FILE_BYTES - WORD - 1


@inline
def own(word: Own) -> Address:
    return _own() + word.value * WORD


@inline
def ledger() -> Address:
    return load(own(Own.LEDGER))


@inline
def total(word: Total) -> Address:
    return ledger() + word.value * WORD


@inline
def column(row: Address, word: Place) -> Address:
    return row + word.value * WORD


@inline
def scrambled(value: int) -> int:
    """A hash of 31 bits. No product may overflow, since Numba tells LLVM that none does."""
    mixed = ((value ^ value >> 31) & 0x7FFFFFFF) * 0x5BD1E995
    return ((mixed ^ mixed >> 29) & 0x7FFFFFFF) * 0x27D4EB2F >> 24 & 0x7FFFFFFF


@native("noinline")
def cpu_ns() -> int:
    """Of this thread."""
    clock = stack_words(2)
    _clock_gettime(CLOCK_THREAD_CPUTIME_ID, clock)
    return load(clock) * 1_000_000_000 + load(clock + WORD)


@inline
def open_file() -> int:
    return int(_open(load(own(Own.PATH)), os.O_RDWR | os.O_CLOEXEC))


@inline
def open_ledger(at_thread_exit: Address) -> bool:
    """Map the ledger, unless that is done. False if this process has been denied it, and must go unprofiled."""
    if ledger() == NULL and _getenv(_variable()) != NULL:
        store(own(Own.PATH), _getenv(_variable()))
        file = open_file()
        start = map_memory(NULL, layout.LEDGER_BYTES, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, file, 0)
        _close(file)
        if start != -1:
            _create_key(own(Own.THREAD_KEY), at_thread_exit)
            store(own(Own.LEDGER), start)
    return ledger() != NULL


@inline
def place_of(code: Address) -> Address:
    """The row for an address in this process's code."""
    recent = own(Own.RECENT_PLACES) + (code & 0xFFFF) * WORD
    known = load(recent)  # The rest of the address, above the 20 bits of its row's number.
    if not likely(known >> 20 == code >> 16):
        known = code >> 16 << 20 | find_place(code)
        store(recent, known)
    return ledger() + layout.PLACES_AT + (known & 0xFFFFF) * layout.PLACE_BYTES


@native("noinline")
def find_place(code: Address) -> int:
    """The number of an address's row. Processes load a file at different addresses, yet share its rows."""
    base, name = -1, NULL
    loaded = load(_loader() + _FIRST_FILE_AT)
    while loaded != NULL:
        if base < load(loaded + _BASE_AT) <= code:
            base, name = load(loaded + _BASE_AT), load(loaded + _NAME_AT)
        loaded = load(loaded + _NEXT_AT)
    if name == NULL or code - base >> layout.OFFSET_BITS:
        return 0
    if load_u8(name) == 0:  # The loader does not name the program itself.
        name = stack_words(layout.FILE_BYTES // WORD)
        store_u8(name + max(0, _readlink(_own_program(), name, _PATH_BYTES)), 0)
    key = _file_number(name) << layout.OFFSET_BITS | code - base
    return _claim(ledger() + layout.PLACES_AT, layout.PLACES, layout.PLACE_BYTES, key)


@inline
def _file_number(path: Address) -> int:
    key, at = 1, path
    while load_u8(at):
        key, at = (key * 257 + load_u8(at)) % _LARGE_PRIME + 1, at + 1
    number = _claim(ledger() + layout.FILES_AT, layout.FILES, layout.FILE_BYTES, key)
    text = ledger() + layout.FILES_AT + number * layout.FILE_BYTES + WORD
    if number and load_u8(text) == 0:
        _copy_text(text, path, _PATH_BYTES)
    return number


@inline
def _claim(table: Address, rows: int, row_bytes: int, key: int) -> int:
    """The number of the row that starts with this key, which is added if it is new. 0 if there is no room."""
    for probe in range(_MOST_PROBES):
        number = (scrambled(key) + probe) % (rows - 1) + 1
        found = atomic_swap_if(table + number * row_bytes, 0, key)
        if found == 0 or found == key:
            return number
    return 0
