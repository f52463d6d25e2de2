"""Replaying a capture of many calls as the program met them.

The program used each freed block again, and freed what it had just been using, so its objects were close together
and in the cache. A replay needs all its objects at once, which is far too many for that. So it packs the objects that
took a block over, and goes in stretches that are each read into the cache first.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropbench.workloads.graphs.graph import Graph
from dropbench.workloads.graphs.placement import first_tenants

STRETCH_VISITS = 256  # At a cache line or two for each, these fit a first-level cache of 32 KiB.


class Replay(NamedTuple):
    ranks: NDArray[np.intp]  # Of each object in the order of allocation.
    visits: NDArray[np.int32] = np.zeros(0, np.int32)  # The objects that the calls decrement, call by call.
    # Where each stretch starts among the roots, and among the visits. A last row holds the ends.
    starts: NDArray[np.int64] = np.zeros((0, 2), np.int64)


def replay_of(graph: Graph, freed: NDArray[np.bool_], placement: str) -> Replay:
    """Any other graph than a capture of several calls, placed as it was captured, keeps its order and is one piece."""
    numbers, calls = np.arange(len(graph)), np.arange(len(graph.roots))
    if placement != "captured" or graph.addresses is None or len(calls) < 2:
        return Replay(numbers)
    from dropbench.workloads.graphs.oracle import last_roots  # Workers map images without importing SciPy.

    last_calls, owners = last_roots(graph), graph.owners
    # The first tenant of a block keeps its place. The later ones follow them all, those of each call together.
    is_later = first_tenants(graph.addresses) != numbers
    ranks = np.argsort(np.argsort(np.where(is_later, last_calls, -2), kind="stable"))

    is_given_up = (graph.fields >= 0) & freed[owners]
    call_of_visit = np.append(calls, last_calls[owners[is_given_up]])
    order = np.argsort(call_of_visit, kind="stable")
    first_visits = np.searchsorted(call_of_visit[order], calls)
    first_calls = np.unique(first_visits // STRETCH_VISITS, return_index=True)[1]
    starts = np.column_stack([np.append(first_calls, len(calls)), np.append(first_visits[first_calls], len(order))])
    return Replay(ranks, np.append(graph.roots, graph.fields[is_given_up])[order], starts)
