"""What dropping a graph's roots must leave behind, worked out without counting down.

The kernels follow deaths from the roots. The oracle is their dual, a tracing collector: it marks
from whatever keeps objects alive, and all else must go. The two share no logic.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from dropbench.workloads.graphs.graph import Graph, references


@dataclass(frozen=True, eq=False)
class Expected:
    freed: NDArray[np.bool_]
    counts: NDArray[np.int32]  # Of the survivors; meaningless for the freed.
    leaked: int  # Survivors that only a cycle holds.


def outcome(graph: Graph) -> Expected:
    is_edge = graph.fields >= 0
    parents, children = graph.owners[is_edge], graph.fields[is_edge]
    held = np.abs(graph.counts) > references(len(graph), graph.fields, graph.roots)
    wanted = _reachable(held | (graph.counts == 0), parents, children)
    # Edges that all lead to earlier objects cannot form a cycle.
    acyclic = (children < parents).all()
    alive = wanted if acyclic else _reachable(wanted | _on_cycles(len(graph), parents, children), parents, children)
    given_up = references(len(graph), children[~alive[parents]], graph.roots)
    counts = graph.counts - np.sign(graph.counts) * given_up
    return Expected(~alive, counts.astype(np.int32), int((alive & ~wanted).sum()))


def last_roots(graph: Graph) -> NDArray[np.int64]:
    """For each object, the index of the last root that reaches it, or -1. If the object dies, it dies in that call."""
    is_edge, roots, origin = graph.fields >= 0, len(graph.roots), len(graph)
    # A shortest path, from one more node that is nearest to the last root. All else on a path adds up to under 1.
    distinct, from_the_end = np.unique(graph.roots[::-1], return_index=True)
    edges = _matrix(origin + 1, graph.owners[is_edge], graph.fields[is_edge]).sign() / (origin + 1)
    edges += csr_array((from_the_end + 1.0, (np.full_like(distinct, origin), distinct)), shape=edges.shape)
    distances = csgraph.dijkstra(edges, indices=[origin], min_only=True)[:origin]
    return np.asarray(roots - np.minimum(distances, roots + 1).astype(np.int64))


def _matrix(objects: int, parents: NDArray[np.int32], children: NDArray[np.int32]) -> "csr_array[np.float64]":
    return csr_array((np.ones(len(parents)), (parents, children)), shape=(objects, objects))


def _reachable(
    sources: NDArray[np.bool_], parents: NDArray[np.int32], children: NDArray[np.int32]
) -> NDArray[np.bool_]:
    if not sources[parents].any():
        return sources
    origin = len(sources)  # One more node, with an edge to every source.
    starts = np.flatnonzero(sources).astype(np.int32)
    edges = _matrix(origin + 1, np.append(parents, np.full_like(starts, origin)), np.append(children, starts))
    marked = np.zeros(origin + 1, np.bool_)
    marked[csgraph.breadth_first_order(edges, origin, return_predecessors=False)] = True
    return marked[:origin]


def _on_cycles(objects: int, parents: NDArray[np.int32], children: NDArray[np.int32]) -> NDArray[np.bool_]:
    _, component = csgraph.connected_components(_matrix(objects, parents, children), connection="strong")
    cyclic = np.zeros(objects, np.bool_)
    cyclic[parents[component[parents] == component[children]]] = True
    return cyclic
