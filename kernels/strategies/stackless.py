"""Koka's loop: true depth-first order, with the way back kept in the dead objects themselves.

A parent that waits for a child holds the link to its own parent in its header, and the place to
resume in its first field, which has been read by then.
"""

from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    decrement,
    fields,
    is_last_reference,
    is_leaf,
    load,
    pop,
    push,
    release,
    store,
)


def drop(root: Address, _parameter: int) -> None:
    if not is_last_reference(root):
        return
    dead, parents = root, NULL
    start, end = fields(dead)
    slot = start
    while True:
        while slot != end:
            child, slot = load(slot), slot + WORD
            if not decrement(child):
                continue
            if is_leaf(child):
                release(child)
                continue
            if slot == end:
                release(dead)
            else:
                store(start, slot)
                parents = push(parents, dead)
            dead = child
            start, end = fields(dead)
            slot = start
        release(dead)
        if parents == NULL:
            return
        dead, parents = pop(parents)
        start, end = fields(dead)
        slot = load(start)
