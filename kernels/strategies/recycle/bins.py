"""Where `recycle` keeps freed blocks: for each size, a list of the thread's own, with the newest on top.

mimalloc hands out all of a page's other free blocks before one that has just been freed, so by then the block has
left the cache. A bin hands it out at once.

A bin is one word: the address of its top block, shifted up, above the number of steps of size that the bin holds.
Each block starts with the word that the bin had before it. So to take a block restores the count with no arithmetic.
"""

from dropbench.kernels.intrinsics.machine import at_most, likely, prefetch_line
from dropbench.kernels.objects import (
    WORD,
    Address,
    allocate_block,
    free_block,
    inline,
    load,
    native,
    size_step,
    store,
    thread_words,
    upcoming_block,
)

LARGEST_BYTES = 512
BIN_BYTES = 1 << 18  # The most that one bin holds.
COUNT_BITS = 16


@inline
def _steps(size: int) -> int:
    return (size + size_step() - 1) >> (3 if size_step() == WORD else 4)


@inline
def allocate(size: int) -> Address:
    """Either way, ask for the block that the next call will want, since reading its link is what costs."""
    if likely(at_most(size, LARGEST_BYTES)):
        place = thread_words() + _steps(size) * WORD
        block = load(place) >> COUNT_BITS
        if likely(block):
            below = load(block)
            store(place, below)
            prefetch_line(below >> COUNT_BITS)
            return block
    return allocate_afresh(size)


@native("noinline")
def allocate_afresh(size: int) -> Address:
    """Out of line, so that `allocate` saves no register."""
    block: Address = allocate_block(size)
    prefetch_line(upcoming_block(size))
    return block


@inline
def deallocate(block: Address, size: int) -> None:
    if likely(at_most(size, LARGEST_BYTES)):
        place = thread_words() + _steps(size) * WORD
        below = load(place)
        held = below & (1 << COUNT_BITS) - 1
        if likely(held < BIN_BYTES // size_step()):
            store(block, below)
            store(place, (block << COUNT_BITS) + held + _steps(size))
            return
    free_block(block)


@inline
def give_back() -> None:
    for steps in range(_steps(LARGEST_BYTES) + 1):
        place = thread_words() + steps * WORD
        while load(place):
            block = load(place) >> COUNT_BITS
            store(place, load(block))
            free_block(block)
