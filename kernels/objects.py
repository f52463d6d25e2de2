"""The public kernel helpers: all that a strategy needs, apart from its order of work.

A strategy calls `is_last_reference` on its root, `decrement` once for each child of each dead
object, and `release` on each dead object once it has read that object's fields.

It may also stand between objects and the allocator, by defining `allocate(size)`, `deallocate(block, size)`
and `give_back()`. Those get and return blocks by `allocate_block` and `free_block`.
"""

from collections.abc import Iterator

from dropbench.kernels import layout
from dropbench.kernels.intrinsics.machine import (
    Address,
    atomic_add_i32,
    call,
    choose,
    extern,
    inline,
    likely,
    load,
    load_i32,
    load_u8,
    load_u16,
    macro,
    native,
    opaque,
    prefetch_line,
    stack_words,
    store,
    store_i32,
    store_u16,
    unlikely,
)
from dropbench.kernels.intrinsics.state import state
from dropbench.kernels.intrinsics.words import words
from dropbench.kernels.layout import LINK_MASK, NULL, WORD, Event, State
from dropbench.workloads.graphs import kinds

__all__ = [
    "NULL",
    "WORD",
    "Address",
    "Event",
    "allocate_block",
    "allocate_list",
    "children",
    "decrement",
    "decrement_and_push",
    "fields",
    "free_block",
    "inline",
    "is_constructor",
    "is_last_reference",
    "is_leaf",
    "is_scalar",
    "load",
    "native",
    "pop",
    "prefetch",
    "probe",
    "push",
    "release",
    "release_constructor",
    "release_in_cascade",
    "reserve",
    "size_step",
    "store",
    "thread_words",
    "unreserve",
    "width",
    "words",
]

# The seams. Each build links in an allocator, a layout of objects, a way to release the rare kinds, and probes or none.
allocate_block = extern("dropbench_allocate_block")
allocate_list = extern("dropbench_allocate_list")  # One block or more, each starting with the next one's address.
free_block = extern("dropbench_free_block", returns=False)
size_step = extern("dropbench_size_step")  # A block has room for its size rounded up to this: 8 or 16.
thread_words = extern("dropbench_thread_words")  # The address of the thread's own THREAD_WORDS, which start at zero.
allocate_small = extern("dropbench_allocate_small")
allocate_big = extern("dropbench_allocate_big")
free_small = extern("dropbench_free_small", returns=False)
free_big = extern("dropbench_free_big", returns=False)
_block_of_small = extern("dropbench_block_of_small")
_release_rare = extern("dropbench_release_rare", returns=False, cold=True)
_probe = extern("dropbench_probe", returns=False)

_borrow, _give_back = extern("malloc"), extern("free", returns=False)
_SAFE_STACK_WORDS = 1024
_LARGE_STRUCTURE = 4096  # Objects.


@inline
def probe(event: Event, value: int) -> None:
    """Count an event. The timed build compiles this to nothing."""
    _probe(event.value, value)


@inline
def is_scalar(value: int) -> bool:
    return value & 1 != 0


@inline
def tag(target: Address) -> int:
    return load_u8(target + layout.TAG_AT)


@inline
def width(constructor: Address) -> int:
    return load_u8(constructor + layout.WIDTH_AT)


@inline
def is_constructor(target: Address) -> bool:
    return likely(tag(target) <= kinds.LAST_CONSTRUCTOR)


@inline
def header(kind: int, field_count: int, size: int, count: int) -> int:
    return kind << 56 | field_count << 48 | size << 32 | count & 0xFFFFFFFF


@inline
def _atomic_decrement(target: Address, count: int) -> bool:
    """For a count below 1. Zero is persistent, and so is a count that has overflowed into the sticky range."""
    if count & 0xFFFFFFFF <= layout.LAST_STICKY:
        return False
    probe(Event.ATOMIC_DECREMENTS, target)
    return atomic_add_i32(target, 1) == -1


@inline
def is_last_reference(root: Address) -> bool:
    """Give up a reference to an object whose count is 1 or negative. Did it die?"""
    probe(Event.CALLS, root)
    probe(Event.DECREMENTS, root)
    count = load_i32(root)
    return count == 1 or _atomic_decrement(root, count)


@inline
def decrement(child: int) -> bool:
    """Give up the reference in a field, if it holds one. Did the object die?"""
    if is_scalar(child):
        return False
    probe(Event.DECREMENTS, child)
    count = load_i32(child)
    if count == 1:
        return True
    if likely(count > 1):
        store_i32(child, count - 1)
        return False
    return _atomic_decrement(child, count)


@inline
def give_up(value: int, drop: Address, parameter: int) -> None:
    """What compiled Lean does to a variable: lower a count above 1 in line, else call the strategy."""
    if is_scalar(value):
        return
    count = load_i32(value)
    if count > 1:
        probe(Event.DECREMENTS, value)
        store_i32(value, count - 1)
    elif count != 0:
        call(drop, value, parameter)


@inline
def constructor_fields(dead: Address) -> tuple[Address, Address]:
    start = dead + layout.FIELDS_AT
    return start, start + width(dead) * WORD


@inline
def _recast(dead: Address, field_count: int) -> None:
    """Make a dead object a constructor, so that loops need know neither of nulls nor of a thunk's order."""
    store_u16(dead + layout.WIDTH_AT, field_count)


@inline
def fields(dead: Address) -> tuple[Address, Address]:
    """Where a dead object's fields start and end. Those of a task or promise are left to `release`."""
    if is_constructor(dead):
        return constructor_fields(dead)
    kind = tag(dead)
    if kind == kinds.ARRAY:
        start = dead + layout.ELEMENTS_AT
        return start, start + load(dead + layout.LENGTH_AT) * WORD
    if kind == kinds.CLOSURE:
        start = dead + layout.ARGUMENTS_AT
        return start, start + load_u16(dead + layout.CAPTURED_AT) * WORD
    start = dead + layout.FIELDS_AT
    if unlikely(kind == kinds.THUNK):
        closure, value = load(dead + layout.THUNK_CLOSURE_AT), load(start)
        store(start, closure or layout.BOXED_ZERO)
        store(start + WORD, value or layout.BOXED_ZERO)
        _recast(dead, 2)
        return start, start + 2 * WORD
    if unlikely(kind == kinds.REF):
        store(start, load(start) or layout.BOXED_ZERO)
        _recast(dead, 1)
        return start, start + WORD
    return start, start


@macro
def children(dead: Address) -> Iterator[int]:
    """The values of a dead object's fields, first to last, scalars included."""
    start, end = fields(dead)
    return words(start, end)


@inline
def is_leaf(dead: Address) -> bool:
    """Does this dead object hold scalars only?"""
    for child in children(dead):  # noqa: SIM110 (Numba compiles no generator expressions)
        if not is_scalar(child):
            return False
    return True


@inline
def is_big(kind: int) -> bool:
    """Closures, arrays, scalar arrays and strings."""
    return kinds.CLOSURE <= kind <= kinds.STRING


@inline
def big_bytes(target: Address) -> int:
    """The size of a closure, array, scalar array or string, as Lean works it out to free one."""
    kind = tag(target)
    if kind == kinds.CLOSURE:
        return layout.ARGUMENTS_AT + load_u16(target + layout.CAPTURED_AT) * WORD
    capacity = load(target + layout.CAPACITY_AT)
    if kind == kinds.STRING:
        return layout.CHARACTERS_AT + capacity
    return layout.ELEMENTS_AT + capacity * (WORD if kind == kinds.ARRAY else width(target))


@inline
def release(dead: Address) -> None:
    """Return a dead object's memory. A task's value or a promise's task is dropped by a nested call."""
    if is_constructor(dead):
        free_small(dead)
    elif likely(is_big(tag(dead))):
        free_big(dead)
    else:
        _release_rare(dead)


@inline
def release_constructor(dead: Address) -> None:
    """`release`, for a loop that has looked at the tag already."""
    free_small(dead)


@inline
def release_in_cascade(constructor: Address, age: int) -> None:
    """`release_constructor`, in a cascade that has freed about `age` objects.

    The rest of a large structure goes straight to the allocator, even if the strategy keeps blocks.
    """
    if unlikely(age < _LARGE_STRUCTURE):
        free_small(constructor)
    else:
        free_block(_block_of_small(constructor))


@inline
def push(top: Address, dead: Address) -> Address:
    """Put a dead object on a list threaded through headers, and give the new top."""
    probe(Event.PUSHES, dead)
    store(dead, load_u16(dead + layout.WIDTH_AT) << 48 | top)
    return dead


@inline
def decrement_and_push(child: Address, top: Address) -> tuple[Address, bool]:
    """`decrement` an object and `push` it if it died, with no branch on which. Gives the top, and whether."""
    count = load_i32(child)
    if unlikely(count <= 0):
        return (push(top, child), True) if decrement(child) else (top, False)
    probe(Event.DECREMENTS, child)
    if count == 1:
        probe(Event.PUSHES, child)
    word = load(child)
    store(child, choose(count == 1, word & ~LINK_MASK | top, word - 1))
    return choose(count == 1, child, top), count == 1


@inline
def decrement_and_stack(child: int, top: Address, spare: Address) -> Address:
    """`decrement` a field, and put it on a stack of words if it died. Gives the address above the new top.

    Nothing branches on whether the field holds a scalar, a persistent object or the last reference. A scalar's count
    is read from `spare`, a word that starts at zero, and that word's upper half takes the needless stores.
    """
    store(top, child)
    count = load_i32(choose(is_scalar(child), spare, child))
    if unlikely(count < 0):
        probe(Event.DECREMENTS, child)
        return top + WORD if _atomic_decrement(child, count) else top
    if not is_scalar(child):
        probe(Event.DECREMENTS, child)
    store_i32(choose(count, child, spare + 4), count - 1)
    return top + (opaque(count == 1) << 3)


@inline
def pop(top: Address) -> tuple[Address, Address]:
    """The latest push, and the rest of the list."""
    return top, load(top) & LINK_MASK


@inline
def prefetch(target: Address) -> None:
    """Ask for the one or two cache lines that freeing a small object touches, without waiting for them.

    They reach from glibc's chunk header, before the size prefix, to past the first few fields.
    """
    probe(Event.PREFETCHES, target)
    prefetch_line(target - 2 * WORD)
    prefetch_line(target + 5 * WORD)


@inline
def _fits_stack(slots: int) -> bool:
    return likely(slots <= _SAFE_STACK_WORDS) or load(state(State.NESTING)) == 0


@macro
def reserve(slots: int) -> Address:
    """Room for a ring. It is on the stack, unless it is large and nested calls might pile up many."""
    return stack_words(slots) if _fits_stack(slots) else int(_borrow(slots * WORD))


@inline
def unreserve(ring: Address, slots: int) -> None:
    """Call this before returning, with what `reserve` took and gave."""
    if not _fits_stack(slots):
        _give_back(ring)
