"""How `adaptive` frees a scattered heap: touching no object until it has been prefetched.

A child waits in a ring between its prefetch and its decrement. If it dies there, it goes on a stack,
where it may wait long enough to leave the cache. So the stack is dealt over several lists in turn:
each pop then uncovers the object that is LANES pops away, in time to prefetch it.

Filling and draining the ring alternate in batches, and neither branches on what it finds. In this
order, whether a child is a scalar, and whether it dies, is close to a coin toss.

As in `dfs`, an array is released before its elements. glibc merges all its small free blocks whenever
a large one is freed, and would otherwise do so at the price of one miss for each element.
"""

from dropbench.kernels.intrinsics.machine import choose, stack_words, unlikely
from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    Event,
    children,
    decrement_and_push,
    inline,
    is_constructor,
    is_scalar,
    load,
    native,
    pop,
    prefetch,
    probe,
    release,
    release_in_cascade,
    store,
)

RING, LANES = 128, 32  # Powers of two.
FILLED, DRAINED = 64, 32  # Fill the ring to this many entries, then drain this many.


@native("noinline")
def pipeline(inherited: Address) -> None:
    """Free a list of dead objects, and all that dies with them."""
    ring = stack_words(RING + LANES)
    lanes = ring + RING * WORD
    for lane in range(lanes, lanes + LANES * WORD, WORD):
        store(lane, NULL)
    head, tail, depth = 0, 0, 0
    while True:
        while tail - head < FILLED:
            if depth:
                depth -= 1
                dead = _take(_slot(lanes, depth, LANES))
            elif inherited != NULL:
                dead, inherited = pop(inherited)
            else:
                break
            for child in children(dead):
                prefetch(choose(is_scalar(child), dead, child))  # A wild address would cost a page walk.
                store(_slot(ring, tail, RING), child)
                tail += not is_scalar(child)
                if unlikely(tail - head == RING):
                    head, depth = head + 1, _settle(load(_slot(ring, head, RING)), lanes, depth)
            if is_constructor(dead):
                release_in_cascade(dead, head)
            else:
                release(dead)
        if head == tail:
            return
        probe(Event.PEAK_RING, tail - head)
        drained = min(tail, head + DRAINED)
        while head != drained:
            head, depth = head + 1, _settle(load(_slot(ring, head, RING)), lanes, depth)


@inline
def _slot(slots: Address, position: int, count: int) -> Address:
    return slots + (position & count - 1) * WORD


@inline
def _take(lane: Address) -> Address:
    dead, uncovered = pop(load(lane))
    store(lane, uncovered)
    prefetch(choose(uncovered, uncovered, dead))
    return dead


@inline
def _settle(child: Address, lanes: Address, depth: int) -> int:
    """Decrement, and give the stack's new depth."""
    lane = _slot(lanes, depth, LANES)
    top, died = decrement_and_push(child, load(lane))
    store(lane, top)
    return depth + died
