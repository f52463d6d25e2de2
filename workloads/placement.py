"""Placement: which of the blocks of its size each object gets."""

import numpy as np
from numpy.typing import NDArray

PAGE_BYTES = 1 << 16


def ranks(blocks: int, block_bytes: int, placement: str, random: np.random.Generator) -> NDArray[np.int64]:
    """For objects of one size, in order of allocation, the rank of each one's address.

    An aged heap is what a paged allocator hands out after long use: one page is filled before
    the next, but pages come in any order, and so do the blocks within each.
    """
    if placement == "sequential":
        return np.arange(blocks)
    shuffled = random.permutation(blocks)
    if placement == "shuffled":
        return shuffled
    page = shuffled // max(1, PAGE_BYTES // block_bytes)
    turn = random.permutation(page.max() + 1)
    return shuffled[np.argsort(turn[page], kind="stable")]
