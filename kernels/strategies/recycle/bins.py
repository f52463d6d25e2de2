"""Where `recycle` keeps freed blocks: for each size, a list of the thread's own, with the newest on top.

mimalloc hands out all of a page's other free blocks before one that has just been freed, so by then the block has
left the cache. A bin hands it out at once. An empty bin takes all that the allocator has ready in one step.

A bin is one word: the address of its top block, and above that the number of steps of size that were freed into it.
Each block starts with the word that the bin had before it, so taking a block restores the count with no arithmetic.

A bin fills up when a large structure dies. Its blocks would stop that structure's pages from ever emptying, and the
next one would be built in the gaps. So it then gives them all back, and stays closed until its size is wanted again.
"""

from dropbench.kernels.intrinsics.machine import at_most, likely, prefetch_line, unlikely
from dropbench.kernels.layout import LINK_MASK
from dropbench.kernels.objects import (
    NULL,
    WORD,
    Address,
    allocate_block,
    allocate_list,
    free_block,
    inline,
    load,
    native,
    size_step,
    store,
    thread_words,
)

LARGEST_BYTES = 512
BIN_BYTES = 1 << 16  # The most that may be freed into one bin.
COUNT_SHIFT = 48
CLOSED = -1 << COUNT_SHIFT  # No block, and a count that leaves no room.
BINS = LARGEST_BYTES // WORD + 1  # They are the first of the thread's words.


@inline
def _steps(size: int) -> int:
    return int(size + size_step() - 1) >> (3 if size_step() == WORD else 4)


@inline
def _bin(steps: int) -> Address:
    return int(thread_words() + steps * WORD)


@inline
def allocate(size: int) -> Address:
    if unlikely(not at_most(size, LARGEST_BYTES)):
        return int(allocate_block(size))
    place = _bin(_steps(size))
    block = load(place) & LINK_MASK
    if unlikely(block == NULL):
        return refill(size)
    below = load(block)
    store(place, below)
    prefetch_line(below & LINK_MASK)
    return block


@native("noinline")
def refill(size: int) -> Address:
    block: Address = allocate_list(size)
    if block != NULL:
        store(_bin(_steps(size)), load(block))
    return block


@inline
def deallocate(block: Address, size: int) -> None:
    if likely(at_most(size, LARGEST_BYTES)):
        place = _bin(_steps(size))
        below = load(place)
        if likely(at_most(below, BIN_BYTES // size_step() << COUNT_SHIFT)):
            store(block, below)
            store(place, (below & ~LINK_MASK) + (_steps(size) << COUNT_SHIFT) + block)
            return
        if unlikely(below != CLOSED):
            close_bin(_steps(size), block)
            return
    free_block(block)


@native("noinline", "cold")
def close_bin(steps: int, extra: Address) -> None:
    free_block(extra)
    _empty(_bin(steps))
    store(_bin(steps), CLOSED)


@inline
def _empty(place: Address) -> None:
    block = load(place) & LINK_MASK
    while block != NULL:
        below = load(block) & LINK_MASK
        free_block(block)
        block = below
    store(place, NULL)


@inline
def give_back() -> None:
    for steps in range(_steps(LARGEST_BYTES) + 1):
        _empty(_bin(steps))
