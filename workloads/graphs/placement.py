"""Placement: which of the blocks of its size each object gets, and what lies between them."""

import numpy as np
from numpy.typing import NDArray

from dropbench.workloads.graphs.graph import Graph

PAGE_BYTES = 1 << 16
WIDEST_GAP_BYTES = 4096  # Objects this far apart share no cache line and no page of memory, so more changes little.
MOST_SPACERS = 1 << 20
MOST_OVERHEAD_BYTES = 24  # What an allocator may add to a block: Lean's prefix, a header and padding.


def place(
    pools: NDArray[np.integer], sizes: NDArray[np.integer], placement: str, random: np.random.Generator
) -> NDArray[np.integer]:
    """A permutation that keeps every object within its pool: the rank of each one's address.

    `pools` is sorted, and numbers from 0 the groups of objects that may swap blocks.

    An aged heap is what a paged allocator hands out after long use: one page is filled before
    the next, but pages come in any order, and so do the blocks within each.
    """
    ranks = np.arange(len(pools))
    if placement in ("sequential", "captured"):
        return ranks
    groups = pools
    if placement == "aged":
        within = ranks - np.searchsorted(pools, pools)
        starts_page = within % np.maximum(1, PAGE_BYTES // sizes) == 0
        turns = np.argsort(_shuffle_within(pools[starts_page], random))
        groups = turns[np.cumsum(starts_page) - 1]
    return _shuffle_within(groups, random)


def first_tenants(addresses: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each object of a capture, the first one that had its block."""
    return np.searchsorted(addresses, addresses)


def spacers(graph: Graph, placement: str) -> NDArray[np.intp]:
    """The objects after which to allocate an idle block of the same size, once for each such block.

    They fill the gaps of a captured heap. Allocating in order of address then scatters the objects as they were,
    on any allocator. If there would be too many, the widest gaps are narrowed first.
    """
    if placement != "captured" or graph.addresses is None:
        return np.zeros(0, np.intp)
    distances, sizes = np.diff(graph.addresses), graph.sizes[:-1]
    # The closest that two objects came shows how much room the program's allocator took for a size.
    distinct, size_class = np.unique(sizes, return_inverse=True)
    room = distinct + MOST_OVERHEAD_BYTES
    np.minimum.at(room, size_class[distances >= sizes], distances[distances >= sizes])
    blocks = np.clip(np.minimum(distances, WIDEST_GAP_BYTES + room[size_class]) // room[size_class] - 1, 0, None)
    while blocks.sum() > MOST_SPACERS:
        blocks = np.minimum(blocks, blocks.max() * 3 // 4)
    return np.repeat(first_tenants(graph.addresses)[:-1], blocks)


def _shuffle_within(groups: NDArray[np.integer], random: np.random.Generator) -> NDArray[np.integer]:
    """The indices in order of their groups, and at random within each."""
    shuffled = random.permutation(len(groups))
    narrow = groups.astype(np.min_scalar_type(groups.max()))  # NumPy sorts 16-bit keys in linear time.
    return shuffled[np.argsort(narrow[shuffled], kind="stable")]
