"""`adaptive`, with two changes for real programs: freed blocks are reused at once, and short cascades hardly branch.

Nearly all of a real program's cascades free a few objects of unlike shapes. Whether a field holds a scalar, a
persistent object or the last reference is then close to a coin toss, and a wrong guess costs more than the work.
So a cascade starts in a loop that treats all three alike, and releases into the bins.

One that grows long or wide goes on in `adaptive`, since its objects are then alike, and branches are quicker.
"""

from dropbench.kernels.intrinsics.machine import likely, opaque, unlikely
from dropbench.kernels.layout import THREAD_WORDS
from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    constructor_fields,
    decrement_and_stack,
    fields,
    is_big,
    is_constructor,
    is_last_reference,
    load,
    native,
    push,
    release,
    release_constructor,
    tag,
    thread_words,
    words,
)
from dropbench.kernels.strategies.adaptive.loop import cascade, is_small_leaf
from dropbench.kernels.strategies.recycle.bins import BINS, allocate, deallocate, give_back

__all__ = ["allocate", "deallocate", "drop", "give_back"]

SHORT_OBJECTS = 64


def drop(root: Address, _parameter: int) -> None:
    if not is_last_reference(root):
        return
    if is_small_leaf(root):
        release_constructor(root)
    else:
        short_cascade(root)


@native("noinline")
def short_cascade(dead: Address) -> None:
    """`dfs`'s order, on a stack in the thread's words. Whatever may call `drop` again is left to `adaptive`."""
    spare = opaque(thread_words() + BINS * WORD)  # Or LLVM would work the address out again for each field.
    bottom, ceiling = spare + WORD, spare + (THREAD_WORDS - BINS) * WORD
    top = bottom
    for _ in range(SHORT_OBJECTS):
        start, end = constructor_fields(dead) if likely(is_constructor(dead)) else fields(dead)
        if unlikely(end - start >= ceiling - top):
            break
        for child in words(start, end):
            top = decrement_and_stack(child, top, spare)
        if likely(is_constructor(dead)):
            release_constructor(dead)
        elif likely(is_big(tag(dead))):
            release(dead)
        else:
            break
        if top == bottom:
            return
        top -= WORD
        dead = load(top)
    pending = NULL
    for waiting in words(bottom, top):
        pending = push(pending, waiting)
    cascade(dead, pending)
