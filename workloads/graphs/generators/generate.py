"""From a generator's parameters to its graph: the dying shape, then the objects that outlive it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.generators import mix, shapes
from dropbench.workloads.graphs.graph import SCALAR, Graph, assemble


def _regular(shape: Callable[..., Graph]) -> Callable[..., Graph]:
    def build(objects: int, cascade: int, random: Generator, **own: int) -> Graph:
        return shape(round(objects / cascade), cascade, random, **own)

    return build


SHAPES: dict[str, Callable[..., Graph]] = {
    "wide": _regular(shapes.wide),
    "list": _regular(shapes.chain),
    "tree": _regular(shapes.tree),
    "dag": _regular(shapes.dag),
    "mix": mix.mix,
}


def generate(
    name: str,
    random: Generator,
    *,
    n: int,
    cascade: int | None,
    surviving: float,
    persistent: float,
    atomic: float,
    **own: int,
) -> Graph:
    held, immortal = int(n * surviving), int(n * persistent)
    dying = max(1, n - held - immortal)
    graph = SHAPES[name](dying, min(cascade or dying, dying), random, **own)
    if held + immortal:
        graph = _with_survivors(graph, held, immortal, random)
    if atomic:
        chosen = random.random(len(graph)) < atomic
        graph = replace(graph, counts=np.where(chosen, -np.abs(graph.counts), graph.counts))
    return graph


def _with_survivors(graph: Graph, held: int, immortal: int, random: Generator) -> Graph:
    """Add leaves that outlive the drop, each as one more field of a dying object.

    Holding objects of the shape itself would keep their descendants too, and the first
    survivor of a list would end its cascade. Leaves give the share that was asked for.
    """
    old, added = len(graph), held + immortal
    # Constructors and arrays can grow. They host in proportion to the children that they have.
    can_host = ((graph.tags <= kinds.LAST_CONSTRUCTOR) | (graph.tags == kinds.ARRAY)) & (graph.counts > 0)
    candidates = graph.owners[(graph.fields >= 0) & can_host[graph.owners]]
    if not len(candidates):
        candidates = np.flatnonzero(can_host).astype(np.int32)
    if not len(candidates):
        return graph
    hosts = random.choice(candidates, added)
    slots = graph.offsets[hosts] + (random.random(added) * graph.widths[hosts]).astype(np.int64)

    # A leaf is built just before the child that it is put next to, or else just before its host.
    neighbours = np.append(graph.fields, SCALAR)[slots]
    neighbours = np.where((neighbours >= 0) & (graph.widths[hosts] > 0), neighbours, hosts)
    order = np.argsort(np.append(np.arange(old), neighbours - 0.5), kind="stable")
    number = np.empty(old + added + 2, np.int64)  # The last two entries map NULL and SCALAR to themselves.
    number[order], number[-2:] = np.arange(old + added), (-2, -1)

    leaves = np.arange(old, old + added)
    owners = number[np.concatenate([graph.owners, hosts, leaves, leaves])]
    fields = number[np.concatenate([graph.fields, leaves, np.full(2 * added, SCALAR)])]
    within = np.concatenate([np.arange(len(graph.fields)), slots - 0.5, np.zeros(2 * added)])
    return assemble(
        np.append(graph.tags, np.full(added, kinds.CONSTRUCTOR))[order],
        np.bincount(owners, minlength=old + added),
        fields[np.lexsort((within, owners))],
        number[graph.roots],
        sizes=np.append(graph.sizes, np.zeros(added, np.int64))[order],
        counts=np.concatenate([graph.counts, np.full(held, 2), np.zeros(immortal, np.int64)])[order],
    )
