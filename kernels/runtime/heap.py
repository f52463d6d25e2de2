"""The native side of a heap: building it, dropping its roots against the clock, and looking at it.

Arrays arrive as addresses. `graph` is the address of a table of them, in the order of `Column`.
The phases that a sample may time give the nanoseconds that they took.
"""

from time import CLOCK_MONOTONIC

from dropbench.kernels import layout
from dropbench.kernels.allocators.flat import PAGE_BYTES, page_of
from dropbench.kernels.intrinsics import machine
from dropbench.kernels.intrinsics.machine import (
    Address,
    extern,
    inline,
    load,
    load_i32,
    load_u8,
    load_u16,
    native,
    stack_words,
    store,
    store_u16,
)
from dropbench.kernels.intrinsics.state import record, state
from dropbench.kernels.layout import BIG_REQUEST, BOXED_ZERO, NULL, VISITED, WORD, Column, State
from dropbench.kernels.objects import (
    allocate_big,
    allocate_small,
    fields,
    free_big,
    free_small,
    give_up,
    header,
    is_big,
    is_scalar,
    tag,
    words,
)
from dropbench.workloads.graphs import graph as graphs
from dropbench.workloads.graphs import kinds

_clock_gettime = extern("clock_gettime")

CALLGRIND_START, CALLGRIND_STOP, CALLGRIND_ZERO, CALLGRIND_DUMP = (0x43540004, 0x43540005, 0x43540001, 0x43540000)


@native("noinline")
def now_ns() -> int:
    clock = stack_words(2)
    _clock_gettime(CLOCK_MONOTONIC, clock)
    return load(clock) * 1_000_000_000 + load(clock + WORD)


@native("noinline")
def drop_roots(roots: Address, count: int) -> int:
    """Give up one reference to each root, by the strategy in the state."""
    drop, parameter = load(state(State.DROP)), load(state(State.PARAMETER))
    started = now_ns()
    for root in words(roots, roots + count * WORD):
        give_up(root, drop, parameter)
    return now_ns() - started


@native()
def callgrind(request: int) -> None:
    """Make one of callgrind's client requests. Outside valgrind this does nothing."""
    arguments = stack_words(6)
    for index in range(6):
        store(arguments + index * WORD, request if index == 0 else 0)
    machine.valgrind_request(arguments)


@native()
def drop_roots_counted(roots: Address, count: int) -> None:
    """`drop_roots`, with callgrind writing out the instructions of just that."""
    callgrind(CALLGRIND_START)
    callgrind(CALLGRIND_ZERO)
    drop_roots(roots, count)
    callgrind(CALLGRIND_DUMP)
    callgrind(CALLGRIND_STOP)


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
def free_blocks(addresses: Address, requests: Address, blocks: Address, count: int) -> None:
    for index in range(count):
        at = load_i32(blocks + index * 4) * WORD
        if load(requests + at) & BIG_REQUEST:
            free_big(load(addresses + at))
        else:
            free_small(load(addresses + at))


@inline
def _column(graph: Address, column: Column) -> Address:
    return load(graph + column.value * WORD)


@inline
def _field(graph: Address, addresses: Address, index: int) -> int:
    child = load_i32(_column(graph, Column.FIELDS) + index * 4)
    if child >= 0:
        return load(addresses + child * WORD)
    return BOXED_ZERO if child == graphs.SCALAR else NULL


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
def walk(roots: Address, count: int, stack: Address) -> int:
    """Visit all that the roots reach, depth first and left to right, as a program would."""
    started = now_ns()
    for root in words(roots, roots + count * WORD):
        store(stack, root)
        top = stack + WORD
        while top != stack:
            top -= WORD
            target = load(top)
            if load_i32(target) != 1:  # Only a shared object can be met twice.
                size = load_u16(target + layout.SIZE_AT)
                if size & VISITED:
                    continue
                store_u16(target + layout.SIZE_AT, size | VISITED)
            if tag(target) in (kinds.THUNK, kinds.REF):  # `fields` would rewrite them.
                continue
            start, end = fields(target)
            while end != start:
                end -= WORD
                if not is_scalar(load(end)):
                    store(top, load(end))
                    top += WORD
    return now_ns() - started


@native()
def read_headers(addresses: Address, count: int, headers: Address) -> None:
    for index in range(count):
        store(headers + index * WORD, load(load(addresses + index * WORD)))


@native()
def warm(spans: Address, count: int) -> int:
    """Read every cache line of these pairs of start and end."""
    total = 0
    for index in range(count):
        for line in range(load(spans + index * 2 * WORD), load(spans + (index * 2 + 1) * WORD), layout.LINE_BYTES):
            total += load(line)
    return total


@native()
def chill(spans: Address, count: int) -> None:
    """Evict every cache line of these pairs of start and end."""
    for index in range(count):
        for line in range(load(spans + index * 2 * WORD), load(spans + (index * 2 + 1) * WORD), layout.LINE_BYTES):
            machine.evict_line(line)
    machine.fence()


@native()
def finalize(data: Address) -> None:
    """The finalizer of every external."""
    record(data | layout.LOGGED_FINALIZER)


@native()
def record_free(block: Address) -> None:
    """Stands in for the allocator's `free` while a strategy is checked."""
    record(block)


@native()
def record_free_lists(first: Address, end: Address) -> None:
    """Log every free block of these flat pages. A list that a double free has closed into a loop is cut short."""
    for start in range(first, end, PAGE_BYTES):
        block, room = load(page_of(start) + layout.PAGE_FREE_AT), PAGE_BYTES // WORD + 1
        while start <= block < start + PAGE_BYTES and room:
            record(block)
            block, room = load(block), room - 1


@native()
def scramble_predictor(branches: int, seed: int) -> None:
    """Take this many branches at random, so that the processor forgets the last sample's."""
    for _ in range(branches // 4):
        seed = seed * 6364136223846793005 + 1442695040888963407
        if seed & 1 << 40:
            machine.barrier()
        if seed & 1 << 45:
            machine.barrier()
        if seed & 1 << 50:
            machine.barrier()
        if seed & 1 << 55:
            machine.barrier()
