"""The allocator and probes of a program's counting build.

Each block has a prefix with its size. A manual object is also on a doubly linked list through its prefix,
so that those which leak can be found, and told from a leak that is a bug.
"""

from dropbench.kernels.intrinsics.machine import Address, extern, inline, load, load_i32, native, store
from dropbench.kernels.intrinsics.state import add
from dropbench.kernels.layout import NULL, WORD, Event
from dropbench.kernels.objects import constructor_fields
from dropbench.kernels.programs.globals import EXHAUSTED_SITE, SMALL_CASCADE, Global, Note
from dropbench.kernels.runtime.program import core
from dropbench.kernels.runtime.program.core import trap, word

_SIZE_AT, _OLDER_AT, _NEWER_AT, _PREFIX_BYTES = -8, -16, -24, 24
_NOT_MANUAL = -1

_malloc, _free = extern("malloc"), extern("free", returns=False)
_drop = extern("dropbench_drop", returns=False)


@native("noinline")
def allocate_big(size: int) -> Address:
    add(word(Global.ALLOCATIONS), 1)
    add(word(Global.LIVE_OBJECTS), 1)
    add(word(Global.LIVE_BYTES), size)
    live = load(word(Global.LIVE_BYTES))
    store(word(Global.PEAK_BYTES), max(load(word(Global.PEAK_BYTES)), live))
    fits = live + load(word(Global.LIVE_OBJECTS)) * _PREFIX_BYTES <= load(word(Global.HEAP_BYTES))
    block: Address = _malloc(_PREFIX_BYTES + size) if fits else NULL
    if block == NULL:
        trap(EXHAUSTED_SITE)
    store(block + _PREFIX_BYTES + _SIZE_AT, size)
    store(block + _PREFIX_BYTES + _OLDER_AT, _NOT_MANUAL)
    return block + _PREFIX_BYTES


@native("noinline")
def free_big(dead: Address) -> None:
    add(word(Global.RELEASES), 1)
    if load(word(Global.FRAMES_START)) <= dead < load(word(Global.FRAMES_END)):
        return
    older, newer = load(dead + _OLDER_AT), load(dead + _NEWER_AT)
    if older != _NOT_MANUAL:
        store(newer + _OLDER_AT if newer != NULL else word(Global.MANUAL), older)
        if older != NULL:
            store(older + _NEWER_AT, newer)
    add(word(Global.LIVE_OBJECTS), -1)
    add(word(Global.LIVE_BYTES), -load(dead + _SIZE_AT))
    _free(dead - _PREFIX_BYTES)


@native("alwaysinline")
def allocate_small(size: int) -> Address:
    return allocate_big(size)


@native("alwaysinline")
def free_small(dead: Address) -> None:
    free_big(dead)


@native("alwaysinline")
def free_block(block: Address) -> None:
    free_big(block)


@inline
def _enlist(manual: Address) -> None:
    older = load(word(Global.MANUAL))
    store(manual + _OLDER_AT, older)
    store(manual + _NEWER_AT, NULL)
    if older != NULL:
        store(older + _NEWER_AT, manual)
    store(word(Global.MANUAL), manual)


@native("alwaysinline")
def probe(event: int, target: Address) -> None:
    if event == Event.DECREMENTS.value and load_i32(target) != 0:
        add(word(Global.DECREMENTS), 1)
    elif event == Note.INCREMENT.value:
        add(word(Global.INCREMENTS), 1)
    elif event == Note.STACK_OBJECT.value:
        add(word(Global.STACK_OBJECTS), 1)
    elif event == Note.MANUAL_OBJECT.value:
        _enlist(target)


@native()
def counted_drop(root: Address, parameter: int) -> None:
    """The linked strategy, with the size of each cascade noted."""
    before = load(word(Global.RELEASES))
    _drop(root, parameter)
    size, cursor = load(word(Global.RELEASES)) - before, load(word(Global.LARGE_CASCADES))
    if size < SMALL_CASCADE:
        add(load(word(Global.SMALL_CASCADES)) + size * WORD, 1)
    elif cursor < load(word(Global.LARGE_CASCADES_END)):
        store(cursor, size)
        store(word(Global.LARGE_CASCADES), cursor + WORD)
    else:
        trap(EXHAUSTED_SITE)


@native()
def free_leaked() -> int:
    """Free the manual objects that the program did not, with all that they hold. Gives their number."""
    manual, count = load(word(Global.MANUAL)), 0
    while manual != NULL:
        start, end = constructor_fields(manual)
        for slot in range(start, end, WORD):
            core.dec(load(slot))
        manual = load(manual + _OLDER_AT)
    while load(word(Global.MANUAL)) != NULL:
        free_big(load(word(Global.MANUAL)))
        count += 1
    return count
