"""The native side of a heap: building it, and dropping its roots against the clock.

Arrays arrive as addresses. `graph` is the address of a table of them, in the order of `Column`.
The phases that a sample may time give the nanoseconds that they took.
"""

from dropbench.kernels import layout
from dropbench.kernels.intrinsics import machine
from dropbench.kernels.intrinsics.machine import Address, inline, load, load_i32, load_u8, native, store, store_u16
from dropbench.kernels.intrinsics.state import record, state
from dropbench.kernels.layout import BIG_REQUEST, NULL, WORD, Column, State
from dropbench.kernels.objects import allocate_big, allocate_small, free_block, give_up, header, is_big, words
from dropbench.kernels.runtime.clock import now_ns
from dropbench.workloads.graphs import graph as graphs
from dropbench.workloads.graphs import kinds


@native("noinline")
def drop_roots(roots: Address, count: int, gives_back: int) -> int:
    """Give up one reference to each root, by the strategy in the state. Then have it return any blocks that it kept."""
    drop, parameter = load(state(State.DROP)), load(state(State.PARAMETER))
    started = now_ns()
    for root in words(roots, roots + count * WORD):
        give_up(root, drop, parameter)
    if gives_back and load(state(State.GIVE_BACK)) != NULL:
        machine.call(load(state(State.GIVE_BACK)))
    return now_ns() - started


@native()
def allocate_blocks(addresses: Address, requests: Address, blocks: Address, count: int) -> int:
    """Allocate each of the listed blocks, in order."""
    started = now_ns()
    for index in range(count):
        at = load_i32(blocks + index * 4) * WORD
        request = load(requests + at)
        store(addresses + at, allocate_big(request - BIG_REQUEST) if request & BIG_REQUEST else allocate_small(request))
    return now_ns() - started


@native()
def free_blocks(addresses: Address, requests: Address, blocks: Address, count: int, prefix_bytes: int) -> None:
    for index in range(count):
        at = load_i32(blocks + index * 4) * WORD
        free_block(load(addresses + at) - (0 if load(requests + at) & BIG_REQUEST else prefix_bytes))


@inline
def _column(graph: Address, column: Column) -> Address:
    return load(graph + column.value * WORD)


@inline
def _field(graph: Address, addresses: Address, index: int) -> int:
    child = load_i32(_column(graph, Column.FIELDS) + index * 4)
    if child >= 0:
        return load(addresses + child * WORD)
    return _column(graph, Column.SCALAR_STEP) * index | 1 if child == graphs.SCALAR else NULL


@native()
def write_objects(graph: Address, addresses: Address, objects: Address, count: int) -> int:
    """Fill in the headers and fields of the listed objects. Payloads stay as they are: no loop reads them."""
    started = now_ns()
    for index in range(count):
        number = load_i32(objects + index * 4)
        target = load(addresses + number * WORD)
        kind, size = (load_u8(_column(graph, Column.TAGS) + number), load(_column(graph, Column.SIZES) + number * WORD))
        offset = _column(graph, Column.OFFSETS) + number * WORD
        first, width = load(offset), load(offset + WORD) - load(offset)
        slot, width_byte = target + layout.FIELDS_AT, width
        if kind > kinds.LAST_CONSTRUCTOR:
            slot, width_byte = (_write_prelude(graph, addresses, number, kind, size, width), kind == kinds.SCALAR_ARRAY)
        references = load_i32(_column(graph, Column.COUNTS) + number * 4)
        store(target, header(kind, width_byte, 0 if is_big(kind) else min(size, kinds.MAX_SMALL_BYTES), references))
        for field in range(width):
            store(slot + field * WORD, _field(graph, addresses, first + field))
        if kind == kinds.THUNK:  # The graph lists a thunk's closure first, but its value lies first.
            store(slot, _field(graph, addresses, first + 1))
            store(slot + WORD, _field(graph, addresses, first))
    return now_ns() - started


@inline
def _write_prelude(graph: Address, addresses: Address, number: int, kind: int, size: int, width: int) -> Address:
    """Write what a kind holds apart from its header and fields, and give the place of its first field."""
    target = load(addresses + number * WORD)
    if kind == kinds.ARRAY:
        store(target + layout.LENGTH_AT, width)
        store(target + layout.CAPACITY_AT, (size - layout.ELEMENTS_AT) // WORD)
        return target + layout.ELEMENTS_AT
    if kind == kinds.CLOSURE:
        store(target + layout.FUNCTION_AT, NULL)
        store_u16(target + layout.ARITY_AT, width + 1)
        store_u16(target + layout.CAPTURED_AT, width)
        return target + layout.ARGUMENTS_AT
    if kind in (kinds.SCALAR_ARRAY, kinds.STRING):
        length = size - (layout.CHARACTERS_AT if kind == kinds.STRING else layout.ELEMENTS_AT)
        store(target + layout.LENGTH_AT, length)
        store(target + layout.CAPACITY_AT, length)
    elif kind == kinds.BIGNUM:
        limbs = (size - layout.BIGNUM_BYTES) // WORD
        store(target + layout.LIMB_COUNTS_AT, limbs << 32 | limbs)
        block = load_i32(_column(graph, Column.LIMBS) + number * 4)
        store(target + layout.LIMBS_AT, load(addresses + block * WORD))
    elif kind == kinds.TASK:
        store(target + layout.TASK_STATE_AT, NULL)
    elif kind == kinds.EXTERNAL:
        store(target + layout.CLASS_AT, _column(graph, Column.EXTERNAL_CLASS))
        store(target + layout.DATA_AT, target)
    return target + layout.FIELDS_AT


@native()
def read_headers(addresses: Address, count: int, headers: Address) -> None:
    for index in range(count):
        store(headers + index * WORD, load(load(addresses + index * WORD)))


@native()
def finalize(data: Address) -> None:
    """The finalizer of every external."""
    record(data | layout.LOGGED_FINALIZER)
