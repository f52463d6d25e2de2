"""Placement: which of the blocks of its size each object gets."""

import numpy as np
from numpy.typing import NDArray

PAGE_BYTES = 1 << 16


def place(
    pools: NDArray[np.integer], sizes: NDArray[np.integer], placement: str, random: np.random.Generator
) -> NDArray[np.integer]:
    """A permutation that keeps every object within its pool: the rank of each one's address.

    `pools` is sorted, and numbers from 0 the groups of objects that may swap blocks.

    An aged heap is what a paged allocator hands out after long use: one page is filled before
    the next, but pages come in any order, and so do the blocks within each.
    """
    ranks = np.arange(len(pools))
    if placement == "sequential":
        return ranks
    groups = pools
    if placement == "aged":
        within = ranks - np.searchsorted(pools, pools)
        starts_page = within % np.maximum(1, PAGE_BYTES // sizes) == 0
        turns = np.argsort(_shuffle_within(pools[starts_page], random))
        groups = turns[np.cumsum(starts_page) - 1]
    return _shuffle_within(groups, random)


def _shuffle_within(groups: NDArray[np.integer], random: np.random.Generator) -> NDArray[np.integer]:
    """The indices in order of their groups, and at random within each."""
    shuffled = random.permutation(len(groups))
    narrow = groups.astype(np.min_scalar_type(groups.max()))  # NumPy sorts 16-bit keys in linear time.
    return shuffled[np.argsort(narrow[shuffled], kind="stable")]
