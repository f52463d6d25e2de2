"""`adaptive`, with two changes for real programs: freed blocks are reused at once, and small cascades do not branch.

Nearly all of a real program's cascades free a few objects of unlike shapes. Whether a field holds a scalar, a
persistent object or the last reference is then close to a coin toss, and a wrong guess costs more than the work.
So a cascade starts in a loop that treats all three alike. One that grows long or wide goes on in `adaptive`.
"""

from dropbench.kernels.intrinsics.machine import likely, stack_words, unlikely
from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    constructor_fields,
    decrement_and_stack,
    fields,
    is_constructor,
    is_last_reference,
    load,
    native,
    push,
    release,
    release_constructor,
    store,
    words,
)
from dropbench.kernels.strategies.adaptive.loop import cascade, elements_scatter, observe, pipeline
from dropbench.kernels.strategies.recycle.bins import allocate, allocate_afresh, deallocate, give_back

__all__ = [
    "allocate",
    "allocate_afresh",
    "cascade",
    "deallocate",
    "drop",
    "elements_scatter",
    "give_back",
    "observe",
    "pipeline",
]

SMALL_FIELDS = 128  # A cascade is small until it has met this many fields, so no more objects than that can wait.


def drop(root: Address, _parameter: int) -> None:
    if is_last_reference(root):
        small_cascade(root)


@native("noinline")
def small_cascade(dead: Address) -> None:
    """`dfs`'s order. Each child is written above the top of a stack, and the top moves up if the child died."""
    spare = stack_words(1 + SMALL_FIELDS)
    store(spare, 0)
    bottom = top = spare + WORD
    room = SMALL_FIELDS * WORD
    while True:
        if likely(is_constructor(dead)):
            start, end = constructor_fields(dead)
            room -= end - start
            if unlikely(room < 0):
                break
            for child in words(start, end):
                top = decrement_and_stack(child, top, spare)
            release_constructor(dead)
        else:
            start, end = fields(dead)
            room -= end - start
            if unlikely(room < 0):
                break
            for child in words(start, end):
                top = decrement_and_stack(child, top, spare)
            release(dead)
        if top == bottom:
            return
        top -= WORD
        dead = load(top)
    pending = NULL
    for waiting in words(bottom, top):
        pending = push(pending, waiting)
    cascade(dead, pending)
