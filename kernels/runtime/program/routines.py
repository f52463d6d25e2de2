"""The routines that `compiler.primitives` names. Naturals arrive as plain integers."""

from dropbench.kernels.intrinsics.machine import (
    Address,
    extern,
    inline,
    likely,
    load,
    load_i32,
    load_u8,
    native,
    store,
    store_u8,
    unlikely,
)
from dropbench.kernels.layout import (
    BOXED_ZERO,
    CAPACITY_AT,
    CHARACTERS_AT,
    CODE_POINTS_AT,
    ELEMENTS_AT,
    FIELDS_AT,
    LENGTH_AT,
    WORD,
)
from dropbench.kernels.objects import allocate_big, free_big, header, is_scalar
from dropbench.kernels.programs.globals import EXHAUSTED_SITE, Global
from dropbench.kernels.runtime.program import core
from dropbench.kernels.runtime.program.core import trap, word
from dropbench.workloads.graphs import kinds
from dropbench.workloads.ir.hashes import MULTIPLIER, SHIFT, STRING_SEED

_copy = extern("memcpy")
_LARGEST = 2**63 - 1
_MULTIPLIER = MULTIPLIER - 2**64
_CONS = 1


@native()
def power(base: int, exponent: int) -> int:
    """Negative on overflow."""
    result = 1
    for _ in range(min(exponent, 63)):
        if base != 0 and result > _LARGEST // base:
            return -1
        result *= base
    return result


@native()
def gcd(one: int, other: int) -> int:
    while other != 0:
        one, other = other, one % other
    return one


@native("alwaysinline")
def size(array: Address) -> int:
    return load(array + LENGTH_AT)


@native("alwaysinline")
def string_length(text: Address) -> int:
    return load(text + CODE_POINTS_AT)


@native("alwaysinline")
def string_bytes(text: Address) -> int:
    return size(text) - 1


@inline
def _fold(value: int) -> int:
    return value ^ value >> SHIFT & (1 << 64 - SHIFT) - 1


@native()
def string_hash(text: Address) -> int:
    length, start = string_bytes(text), text + CHARACTERS_AT
    digest = STRING_SEED ^ length * _MULTIPLIER
    for offset in range(0, length & -WORD, WORD):
        digest = (digest ^ _fold(load(start + offset) * _MULTIPLIER) * _MULTIPLIER) * _MULTIPLIER
    if length % WORD:  # A string is padded to a whole word.
        digest = (digest ^ load(start + (length & -WORD)) & (1 << 8 * (length % WORD)) - 1) * _MULTIPLIER
    return _fold(_fold(digest) * _MULTIPLIER)


@inline
def _slot(array: Address, index: int) -> Address:
    return array + ELEMENTS_AT + index * WORD


@native()
def bytes_of_array(array: Address) -> Address:
    length = size(array)
    new: Address = allocate_big(ELEMENTS_AT + length + WORD - 1 & -WORD)
    store(new, header(kinds.SCALAR_ARRAY, 1, 0, 1))
    store(new + LENGTH_AT, length)
    store(new + CAPACITY_AT, length)
    for index in range(length):
        store_u8(new + ELEMENTS_AT + index, load(_slot(array, index)) >> 1)
    core.dec(array)
    return new


@native("alwaysinline")
def bytes_get(array: Address, index: int) -> int:
    return load_u8(array + ELEMENTS_AT + index) if index < size(array) else 0


@native()
def array_empty(capacity: int) -> Address:
    if unlikely(capacity > load(word(Global.HEAP_BYTES)) // WORD):
        trap(EXHAUSTED_SITE)
    new: Address = allocate_big(ELEMENTS_AT + capacity * WORD)
    store(new, header(kinds.ARRAY, 0, 0, 1))
    store(new + LENGTH_AT, 0)
    store(new + CAPACITY_AT, capacity)
    return new


@inline
def _append(array: Address, value: int) -> None:
    length = size(array)
    store(_slot(array, length), value)
    store(array + LENGTH_AT, length + 1)


@native()
def array_replicate(length: int, value: int) -> Address:
    new = array_empty(length)
    store(new + LENGTH_AT, length)
    for index in range(length):
        store(_slot(new, index), value)
    if length > 1:
        core.inc(value, length - 1)
    elif length == 0:
        core.dec(value)
    return new


@native()
def array_of_list(cells: int) -> Address:
    length, cell = 0, cells
    while not is_scalar(cell):
        length, cell = length + 1, load(cell + FIELDS_AT + WORD)
    new, cell = array_empty(length), cells
    while not is_scalar(cell):
        core.inc(load(cell + FIELDS_AT), 1)
        _append(new, load(cell + FIELDS_AT))
        cell = load(cell + FIELDS_AT + WORD)
    core.dec(cells)
    return new


@native()
def array_to_list(array: Address) -> int:
    cells = BOXED_ZERO
    for index in range(size(array) - 1, -1, -1):
        cell = core.new_heap(_CONS, 2, FIELDS_AT + 2 * WORD)
        store(cell + FIELDS_AT, array_get(array, index))
        store(cell + FIELDS_AT + WORD, cells)
        cells = cell
    core.dec(array)
    return cells


@native("alwaysinline")
def array_peek(array: Address, index: int) -> int:
    return load(_slot(array, index))


@native("alwaysinline")
def array_peek_or(default: int, array: Address, index: int) -> int:
    return array_peek(array, index) if likely(index < size(array)) else default


@native("alwaysinline")
def array_get(array: Address, index: int) -> int:
    value = array_peek(array, index)
    core.inc(value, 1)
    return value


@native("alwaysinline")
def array_get_or(default: int, array: Address, index: int) -> int:
    value = array_peek_or(default, array, index)
    core.inc(value, 1)
    return value


@native("noinline", "cold")
def array_move(array: Address, capacity: int) -> Address:
    """Trade a reference to an array for a unique one with this capacity."""
    new, length = array_empty(capacity), size(array)
    store(new + LENGTH_AT, length)
    _copy(_slot(new, 0), _slot(array, 0), length * WORD)
    if load_i32(array) == 1:
        free_big(array)
    else:
        for index in range(length):
            core.inc(array_peek(new, index), 1)
        core.dec(array)
    return new


@inline
def _exclusive(array: Address) -> Address:
    return array if likely(load_i32(array) == 1) else array_move(array, load(array + CAPACITY_AT))


@native("alwaysinline")
def array_push(array: Address, value: int) -> Address:
    """A unique array doubles when it is full, and a copy when it is half full."""
    length, capacity = size(array), load(array + CAPACITY_AT)
    if unlikely(load_i32(array) != 1):
        array = array_move(array, 2 * capacity + 2 if capacity <= 2 * length else capacity)
    elif unlikely(length == capacity):
        array = array_move(array, 2 * capacity + 2)
    _append(array, value)
    return array


@native("alwaysinline")
def array_pop(array: Address) -> Address:
    array = _exclusive(array)
    if size(array) != 0:
        store(array + LENGTH_AT, size(array) - 1)
        core.dec(array_peek(array, size(array)))
    return array


@native("alwaysinline")
def array_set(array: Address, index: int, value: int) -> Address:
    array = _exclusive(array)
    core.dec(array_peek(array, index))
    store(_slot(array, index), value)
    return array


@native("alwaysinline")
def array_try_set(array: Address, index: int, value: int) -> Address:
    if likely(index < size(array)):
        return array_set(array, index, value)
    core.dec(value)
    return array


@native("alwaysinline")
def array_swap(array: Address, one: int, other: int) -> Address:
    array = _exclusive(array)
    value = array_peek(array, one)
    store(_slot(array, one), array_peek(array, other))
    store(_slot(array, other), value)
    return array


@native("alwaysinline")
def array_try_swap(array: Address, one: int, other: int) -> Address:
    return array_swap(array, one, other) if max(one, other) < size(array) else array
