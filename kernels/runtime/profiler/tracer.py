"""Lean's loop, writing down all that it does.

While the clock runs, the loop only appends to a small buffer, which stays in the cache. Counting and keeping the
trace come afterwards, or whenever the buffer is full, so that they add nothing to a cascade's time.
"""

from dropbench.kernels import layout
from dropbench.kernels.intrinsics.machine import (
    Address,
    address_of,
    extern,
    inline,
    load,
    load_i32,
    load_u8,
    load_u16,
    native,
    store,
    unlikely,
)
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.objects import children, decrement, is_constructor, is_scalar, pop, push, release, tag
from dropbench.kernels.profiler.layout import ENTRY_BYTES, ROOT, Step
from dropbench.kernels.runtime.profiler import bookkeeping, ledger
from dropbench.kernels.runtime.profiler.bookkeeping import BUFFER_AT, BUFFER_END_AT
from dropbench.workloads.graphs import kinds

_end_thread, _stock_loop = address_of("dropbench_end_thread"), extern("__real_lean_dec_ref_cold", returns=False)


@native()
def start_profiler() -> None:
    """Runs as the library is loaded."""
    ledger.open_ledger(_end_thread())


@native()
def traced_drop(root: Address, caller: Address) -> None:
    if unlikely(ledger.ledger() == NULL):
        _stock_loop(root)
        return
    thread = bookkeeping.begin_call()
    cursor, dies = _visit(thread, thread + BUFFER_AT, root, ROOT)
    pending = push(NULL, root) if dies else NULL
    postponed, objects = NULL, 0
    while pending != NULL:
        dead, pending = pop(pending)
        objects += 1
        cursor = _append(thread, cursor, dead | Step.ENTERED.value, 0)
        for child in children(dead):
            cursor, dies = _visit(thread, cursor, child, 0)
            if dies:
                pending = push(pending, child)
        if unlikely(tag(dead) in (kinds.TASK, kinds.PROMISE, kinds.EXTERNAL)):
            postponed = push(postponed, dead)
        else:
            release(dead)
    bookkeeping.end_call(thread, cursor, objects, caller)
    # Releasing these kinds may call the loop again, which needs the thread's buffer to be free.
    while postponed != NULL:
        dead, postponed = pop(postponed)
        release(dead)


@inline
def _visit(thread: Address, cursor: Address, value: int, flag: int) -> tuple[Address, bool]:
    """Give up one reference. The object is read first, since afterwards another thread may free it."""
    if is_scalar(value):
        return _append(thread, cursor, Step.SCALAR.value, 0), False
    count, kind, size = load_i32(value), tag(value), _size(value)
    dies = decrement(value)
    if count > 0:
        step = Step.FREED.value if dies else Step.KEPT.value
    elif count & 0xFFFFFFFF <= layout.LAST_STICKY:
        step = Step.PERSISTENT.value
    else:
        step = Step.FREED_ATOMIC.value if dies else Step.KEPT_ATOMIC.value
    words = min((size + WORD - 1) >> 3, 0x7FFFFFFF)
    return _append(thread, cursor, kind << 56 | flag | value | step, words << 32 | count & 0xFFFFFFFF), dies


@inline
def _append(thread: Address, cursor: Address, first: int, second: int) -> Address:
    if unlikely(cursor == thread + BUFFER_END_AT):
        bookkeeping.empty_buffer(thread)
        cursor = thread + BUFFER_AT
    store(cursor, first)
    store(cursor + WORD, second)
    return cursor + ENTRY_BYTES


@inline
def _size(target: Address) -> int:
    """In bytes. A small object's size is in its header or, in a Lean without mimalloc, in the word before it."""
    if not is_constructor(target):
        kind = tag(target)
        if kind == kinds.CLOSURE:
            return layout.ARGUMENTS_AT + load_u16(target + layout.CAPTURED_AT) * WORD
        if kind == kinds.ARRAY:
            return layout.ELEMENTS_AT + load(target + layout.CAPACITY_AT) * WORD
        if kind == kinds.SCALAR_ARRAY:
            return layout.ELEMENTS_AT + load(target + layout.CAPACITY_AT) * load_u8(target + layout.WIDTH_AT)
        if kind == kinds.STRING:
            return layout.CHARACTERS_AT + load(target + layout.CAPACITY_AT)
        if kind == kinds.BIGNUM:
            return layout.BIGNUM_BYTES + load_i32(target + layout.LIMB_COUNTS_AT) * WORD
    return load_u16(target + layout.SIZE_AT) or load(target - layout.PREFIX_BYTES)
