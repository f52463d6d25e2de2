"""A bound, not a strategy: `dfs`'s decrements, replayed from a list with every object prefetched in time.

The list has a null after the decrements of each call, and LOOKAHEAD more at its end. No field is read.
"""

from dropbench.kernels.intrinsics.state import state
from dropbench.kernels.layout import BOXED_ZERO, FIELDS_AT, LOOKAHEAD, State
from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    decrement,
    is_constructor,
    load,
    prefetch,
    release,
    store,
    tag,
)
from dropbench.workloads.graphs.kinds import PROMISE, TASK


def drop(_root: Address, _parameter: int) -> None:
    cursor = load(state(State.CURSOR))
    while load(cursor) != NULL:
        target = load(cursor)
        prefetch(load(cursor + LOOKAHEAD * WORD) or target)
        if decrement(target):
            if not is_constructor(target) and tag(target) in (TASK, PROMISE):
                store(target + FIELDS_AT, BOXED_ZERO)  # Its nested drop is in the list already.
            release(target)
        cursor += WORD
    store(state(State.CURSOR), cursor + WORD)
