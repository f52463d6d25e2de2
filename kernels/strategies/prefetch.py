"""A ring of pending decrements: a child is prefetched as it enters, and first touched as it leaves.

This is edge-order marking (Garner, Blackburn and Frampton, ISMM 2007), applied to freeing.
"""

from dropbench.kernels.intrinsics.ring import after, probe_use
from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    children,
    decrement,
    inline,
    is_last_reference,
    is_leaf,
    is_scalar,
    load,
    pop,
    prefetch,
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
    head, tail, dead, pending = ring, ring, root, NULL
    while True:
        for child in children(dead):
            if not is_scalar(child):
                prefetch(child)
                store(tail, child)
                tail = after(tail, ring, end)
                if tail == head:
                    pending, head = _settle(load(head), pending), after(head, ring, end)
                probe_use(head, tail, ring, end)
        release(dead)
        while pending == NULL and head != tail:
            pending, head = _settle(load(head), pending), after(head, ring, end)
        if pending == NULL:
            break
        dead, pending = pop(pending)
    unreserve(ring, capacity)


@inline
def _settle(child: Address, pending: Address) -> Address:
    if not decrement(child):
        return pending
    if is_leaf(child):
        release(child)
        return pending
    return push(pending, child)
