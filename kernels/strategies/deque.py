"""Lean PR 13228. Dead objects wait in a ring, oldest first, and go to the list only when it is full.

The ring is served first, and never refilled from the list. It holds `capacity - 1` objects.
"""

from dropbench.kernels.intrinsics.ring import after, probe_use
from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    Event,
    children,
    decrement,
    inline,
    is_last_reference,
    load,
    pop,
    probe,
    push,
    release,
    reserve,
    store,
    unreserve,
)


def drop(root: Address, capacity: int) -> None:
    if not is_last_reference(root):
        return
    ring = reserve(capacity)
    end = ring + capacity * WORD
    head = ring
    tail, overflow = _enqueue(root, head, head, NULL, ring, end)
    while head != tail or overflow != NULL:
        if head != tail:
            dead, head = load(head), after(head, ring, end)
        else:
            dead, overflow = pop(overflow)
        for child in children(dead):
            if decrement(child):
                tail, overflow = _enqueue(child, head, tail, overflow, ring, end)
        release(dead)
    unreserve(ring, capacity)


@inline
def _enqueue(
    dead: Address, head: Address, tail: Address, overflow: Address, ring: Address, end: Address
) -> tuple[Address, Address]:
    following = after(tail, ring, end)
    if following == head:
        probe(Event.OVERFLOWS, dead)
        return tail, push(overflow, dead)
    store(tail, dead)
    probe_use(head, following, ring, end)
    return following, overflow
