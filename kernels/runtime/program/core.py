"""The instructions of the IR, with the same fast paths as `lean.h` gives them."""

from dropbench.kernels import layout
from dropbench.kernels.intrinsics.machine import (
    Address,
    address_of,
    atomic_add_i32,
    extern,
    inline,
    likely,
    load,
    load_i32,
    load_u16,
    native,
    store,
    store_i32,
    store_u16,
    unlikely,
)
from dropbench.kernels.intrinsics.state import state
from dropbench.kernels.layout import WORD, Event, State
from dropbench.kernels.objects import (
    allocate_big,
    allocate_small,
    constructor_fields,
    fields,
    free_big,
    free_small,
    give_up,
    header,
    is_constructor,
    is_scalar,
    probe,
    tag,
    words,
)
from dropbench.kernels.programs import globals as place
from dropbench.kernels.programs.globals import Global, Note
from dropbench.workloads.graphs import kinds

_globals = address_of(place.SYMBOL)
_copy = extern("memcpy")
trap = extern("dropbench_trap", returns=False, cold=True)
give_back = extern("dropbench_give_back", returns=False)


@inline
def word(name: Global) -> Address:
    """The address of one of the program's global words."""
    return _globals() + name.value * WORD


@inline
def _note(note: Note, target: Address) -> None:
    probe(note, target)  # type: ignore[arg-type]


@native("alwaysinline")
def at(offset: int) -> Address:
    return _globals() + offset


@native("alwaysinline")
def forever() -> int:
    """A loop's condition. Numba cannot type a function that it sees has no way out."""
    return 1


@native("alwaysinline")
def inc(value: int, amount: int) -> None:
    if is_scalar(value):
        return
    count = load_i32(value)
    if likely(count > 0):
        _note(Note.INCREMENT, value)
        store_i32(value, count + amount)
    elif count != 0:
        atomic_add_i32(value, -amount)


@native("alwaysinline")
def dec(value: int) -> None:
    give_up(value, load(state(State.DROP)), load(state(State.PARAMETER)))


@native("alwaysinline")
def decnz(value: int) -> None:
    if is_scalar(value):
        return
    count = load_i32(value)
    if likely(count > 0):
        probe(Event.DECREMENTS, value)
        store_i32(value, count - 1)
    elif count != 0:
        atomic_add_i32(value, 1)


@native("alwaysinline")
def delete(value: int) -> None:
    if not is_scalar(value):
        free_small(value)


@native("alwaysinline")
def is_shared(value: int) -> int:
    return 1 if is_scalar(value) or load_i32(value) != 1 else 0


@native("alwaysinline")
def tag_of(value: int) -> int:
    return value >> 1 if is_scalar(value) else tag(value)


@native("alwaysinline")
def new_heap(kind: int, width: int, size: int) -> Address:
    new: Address = allocate_small(size)
    store(new, header(kind, width, size, 1))
    return new


@native("alwaysinline")
def new_manual(kind: int, width: int, size: int) -> Address:
    new: Address = allocate_small(size)
    store(new, header(kind, width, size, 0))
    _note(Note.MANUAL_OBJECT, new)
    return new


@native("alwaysinline")
def free_manual(dead: Address) -> None:
    start, end = constructor_fields(dead)
    for child in words(start, end):
        dec(child)
    free_small(dead)


@native("alwaysinline")
def new_stack(slot: Address, kind: int, width: int, size: int) -> Address:
    store(slot, header(kind, width, size, 1))
    _note(Note.STACK_OBJECT, slot)
    return slot


@native("alwaysinline")
def open_frame(size: int, site: int) -> Address:
    """Room for one activation's stack objects. Their pages take frees, but never serve an allocation."""
    frame = load(word(Global.FRAME))
    if unlikely(frame + size > load(word(Global.FRAMES_END))):
        trap(site)
    store(word(Global.FRAME), frame + size)
    return frame


@native("alwaysinline")
def close_frame(frame: Address) -> None:
    store(word(Global.FRAME), frame)


@native()
def new_string(literal: Address) -> Address:
    size = layout.CHARACTERS_AT + load(literal + layout.CAPACITY_AT) + WORD - 1 & -WORD
    new: Address = allocate_big(size)
    _copy(new, literal, size)
    store_i32(new, 1)
    return new


@native("alwaysinline")
def new_closure(function: int, arity: int, captured: int) -> Address:
    """The caller fills in the arguments. `function` is a number, on which the program's `apply` switches."""
    new: Address = allocate_big(layout.ARGUMENTS_AT + captured * WORD)
    store(new, header(kinds.CLOSURE, 0, 0, 1))
    store(new + layout.FUNCTION_AT, function)
    store_u16(new + layout.ARITY_AT, arity)
    store_u16(new + layout.CAPTURED_AT, captured)
    return new


@native("alwaysinline")
def open_closure(closure: Address, captured: int) -> None:
    """Trade a reference to a closure for one to each of its arguments, which have been read already."""
    if load_i32(closure) == 1:
        free_big(closure)
        return
    start = closure + layout.ARGUMENTS_AT
    for argument in words(start, start + captured * WORD):
        inc(argument, 1)
    decnz(closure)


@native()
def extend_closure(closure: Address, more: int) -> Address:
    """Trade a closure for one with room for more arguments."""
    captured = load_u16(closure + layout.CAPTURED_AT)
    new = new_closure(load(closure + layout.FUNCTION_AT), load_u16(closure + layout.ARITY_AT), captured + more)
    _copy(new + layout.ARGUMENTS_AT, closure + layout.ARGUMENTS_AT, captured * WORD)
    open_closure(closure, captured)
    return new


@native()
def begin_constant(constant: Address, site: int) -> None:
    if load(constant + place.STATUS_AT) == place.BUILDING:
        trap(site)
    store(constant + place.STATUS_AT, place.BUILDING)


@native()
def end_constant(constant: Address, value: int) -> int:
    store(constant + place.VALUE_AT, value)
    store(constant + place.STATUS_AT, place.BUILT)
    return value


@inline
def _enlist(value: int, end: Address) -> Address:
    if is_scalar(value) or load_i32(value) == 0:
        return end
    store_i32(value, 0)
    store(end, value)
    return end + WORD


@native("noinline")
def persist(root: int) -> None:
    """Give count 0 to all that `root` reaches. The work list is kept, as the record of those objects."""
    cursor = load(word(Global.PERSISTENT))
    end = _enlist(root, cursor)
    while cursor != end:
        first, last = fields(load(cursor))
        for child in words(first, last):
            end = _enlist(child, end)
        cursor += WORD
    store(word(Global.PERSISTENT), end)


@native()
def free_persistent(start: Address) -> None:
    """Between samples, give back what the constants hold."""
    for dead in words(start, load(word(Global.PERSISTENT))):
        if is_constructor(dead):
            free_small(dead)
        else:
            free_big(dead)
    give_back()
