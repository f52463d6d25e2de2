"""The regular shapes. Each function returns `cascades` separate structures of `size` objects, all dying."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import SCALAR, Graph, assemble


def wide(cascades: int, size: int, _random: Generator) -> Graph:
    """An array of pairs of scalars."""
    elements = size - 1
    tags = np.append(np.full(elements, kinds.CONSTRUCTOR, np.uint8), kinds.ARRAY)
    widths = np.append(np.full(elements, 2), elements)
    return _repeat(cascades, tags, widths, np.append(np.full(2 * elements, SCALAR), np.arange(elements)))


def chain(cascades: int, size: int, _random: Generator) -> Graph:
    """A list of scalars. The last cell's tail is the scalar `nil`."""
    fields = np.full((size, 2), SCALAR, np.int32)
    fields[1:, 1] = np.arange(size - 1)
    return _repeat(cascades, np.full(size, kinds.CONSTRUCTOR, np.uint8), np.full(size, 2), fields.ravel())


def tree(cascades: int, size: int, _random: Generator, arity: int) -> Graph:
    """A complete tree. A node with fewer than two children fills up with scalars."""
    position = _post_order(size, arity)
    parents = (np.arange(1, size) - 1) // arity
    widths = np.empty(size, np.int64)
    widths[position] = np.maximum(np.bincount(parents, minlength=size), 2)
    fields = np.full(widths.sum(), SCALAR, np.int32)
    first_field = np.cumsum(widths) - widths
    fields[first_field[position[parents]] + np.arange(size - 1) % arity] = position[1:]
    return _repeat(cascades, np.full(size, kinds.CONSTRUCTOR, np.uint8), widths, fields)


def dag(cascades: int, size: int, random: Generator, sharing: int) -> Graph:
    """A binary tree whose every node also refers to `sharing` earlier nodes, chosen uniformly."""
    spine = tree(cascades, size, random, arity=2)
    nodes = np.arange(len(spine))[:, None]
    earlier = nodes % size
    shared = nodes - earlier + (random.random((len(spine), sharing)) * earlier).astype(np.int64)
    fields = np.hstack([np.where(earlier > 0, shared, SCALAR), spine.fields.reshape(-1, 2)])
    return assemble(spine.tags, spine.widths + sharing, fields.ravel(), spine.roots)


def _post_order(size: int, arity: int) -> NDArray[np.int64]:
    """When each node of a complete tree is built, for nodes numbered level by level."""
    if arity == 1:
        return np.arange(size)[::-1]
    bounds = [0, 1]
    while bounds[-1] < size:
        bounds.append(min(size, bounds[-1] * arity + 1))
    levels = [np.arange(low, high) for low, high in pairwise(bounds[1:])]
    subtree = np.ones(size, np.int64)
    for nodes in reversed(levels):
        np.add.at(subtree, (nodes - 1) // arity, subtree[nodes])
    start = np.zeros(size, np.int64)
    for nodes in levels:
        before = np.cumsum(subtree[nodes]) - subtree[nodes]
        eldest_sibling = np.arange(len(nodes)) // arity * arity
        start[nodes] = start[(nodes - 1) // arity] + before - before[eldest_sibling]
    return start + subtree - 1


def _repeat(
    cascades: int, tags: NDArray[np.integer], widths: NDArray[np.integer], fields: NDArray[np.integer]
) -> Graph:
    """Copies of one structure whose last object is its root."""
    firsts = np.arange(cascades, dtype=np.int32) * len(tags)
    copies = np.where(fields >= 0, fields + firsts[:, None], fields)
    return assemble(np.tile(tags, cascades), np.tile(widths, cascades), copies.ravel(), firsts + len(tags) - 1)
