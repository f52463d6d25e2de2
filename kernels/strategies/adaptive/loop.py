"""A trim `dfs` while objects lie in order, and a prefetching pipeline once they scatter.

On an orderly heap the processor prefetches by itself, and `dfs`'s order leaves the allocator's free
lists in good order for the next build. So this loop keeps that order, and only spends fewer
instructions on it. Now and then it surveys where its dead objects lie. If they are all over
memory, each is a cache miss that waits for the last, and the pipeline finishes the cascade.

It uses constant stack, allocates nothing, and keeps no state between calls.
"""

from dropbench.kernels.intrinsics.machine import likely, stack_words, unlikely
from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    decrement,
    fields,
    inline,
    is_constructor,
    is_last_reference,
    is_scalar,
    load,
    native,
    pop,
    push,
    release,
    release_constructor,
    release_in_cascade,
    width,
    words,
)
from dropbench.kernels.strategies.adaptive import survey
from dropbench.kernels.strategies.adaptive.pipeline import pipeline
from dropbench.kernels.strategies.adaptive.survey import elements_scatter, observe


def drop(root: Address, _parameter: int) -> None:
    """Most calls end here, before any register is saved: nothing dies, or one small object does."""
    if not is_last_reference(root):
        return
    if is_small_leaf(root):
        release_constructor(root)
    else:
        cascade(root, NULL)


@native("noinline")
def cascade(dead: Address, pending: Address) -> None:
    """Free a dead object, a list of more, and all that dies with them."""
    notes = stack_words(survey.NOTE_WORDS)
    countdown = survey.begin(notes)
    while True:
        countdown -= 1
        if unlikely(countdown == 0):
            countdown = observe(notes, dead, pending)
            if countdown == survey.SCATTERED:
                break
        if is_constructor(dead):
            last = 1
            if likely(width(dead)):
                pending, last = _all_but_last(dead, pending)
            last_died = decrement(last)
            release_in_cascade(dead, survey.age(notes))
            if last_died:
                dead = last
                continue
        else:
            start, end = fields(dead)
            if unlikely(end - start > survey.WIDE_BYTES) and elements_scatter(start, end):
                break
            for child in words(start, end):
                pending = _push_if_dead(child, pending)
            release(dead)
        if pending == NULL:
            return
        dead, pending = pop(pending)
    pipeline(push(pending, dead))


@inline
def _field(constructor: Address, index: int) -> int:
    return load(constructor + WORD + index * WORD)


@inline
def is_small_leaf(dead: Address) -> bool:
    """Is it a constructor of one to four scalars? One branch decides, where a loop would mispredict."""
    last = width(dead) - 1
    if not (is_constructor(dead) and 0 <= last < 4):
        return False
    return is_scalar(_field(dead, 0) & _field(dead, last >> 1) & _field(dead, last + 1 >> 1) & _field(dead, last))


@inline
def _push_if_dead(child: int, pending: Address) -> Address:
    return push(pending, child) if decrement(child) else pending


@inline
def _all_but_last(dead: Address, pending: Address) -> tuple[Address, int]:
    """Visit all fields but the last, and give that one. The first two need no loop, and most objects no more."""
    count, child = width(dead), _field(dead, 0)
    if count > 1:
        pending, child = _push_if_dead(child, pending), _field(dead, 1)
        if count > 2:
            for following in words(dead + 3 * WORD, dead + WORD + count * WORD):
                pending, child = _push_if_dead(child, pending), following
    return pending, child
