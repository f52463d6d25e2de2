"""Graphs from live Python objects."""

import gc
import sys
import types
from collections import deque
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from dropbench.errors import InputError
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import MAX_OBJECT_BYTES, Graph, assemble, references

# Through any of these, the whole interpreter is reachable.
PROGRAM_TYPES = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.CodeType, types.FrameType)
# Immortal since Python 3.12. Treating them so in 3.11 gives one graph on every version.
SINGLETONS = (None, True, False, Ellipsis, NotImplemented)
IMMORTAL_COUNT = 1 << 29  # Every version marks its immortals with a count above this.
TAGS: dict[type, int] = {
    str: kinds.STRING,
    **dict.fromkeys((bytes, bytearray), kinds.SCALAR_ARRAY),
    **dict.fromkeys((list, dict, set, frozenset, deque), kinds.ARRAY),
}


class _Walk(NamedTuple):
    objects: list[object]  # The only references that the walk still holds.
    widths: list[int]
    children: list[int]  # By id().
    unentered: list[int]  # Indices into `objects`.


def graph_from_objects(*roots: object, isolated: bool = False) -> Graph:
    """What CPython would free if the caller's references to `roots` were the last ones.

    Objects keep their real counts, so whatever the rest of the program also holds survives, unless
    `isolated` is set. Immortal objects are persistent. Types, modules, functions and frames are
    surviving leaves. Objects are ordered by address, and their ids are their `id()`.
    """
    if not roots:
        raise InputError("graph_from_objects needs at least one object")
    for kind in map(type, roots):
        if issubclass(kind, PROGRAM_TYPES):
            raise InputError(f"a {kind.__name__} is part of the program; pass data, such as its vars()")
    objects, widths, children, unentered = _walk(roots)

    objects.append(object())  # Held by this list alone, so its count is what measuring adds.
    *counts, overhead = map(sys.getrefcount, objects)
    objects.pop()
    real = np.array(counts) - overhead

    addresses = np.array([*map(id, objects)])
    order = np.argsort(addresses)
    ids = addresses[order]
    rank = np.searchsorted(ids, addresses)
    fields = np.searchsorted(ids, children)[np.argsort(np.repeat(rank, widths), kind="stable")]
    starts = np.searchsorted(ids, [*map(id, roots)])

    inside = references(len(ids), fields, starts)
    count = inside.copy() if isolated else np.maximum(real[order], inside)
    count[starts] = inside[starts]
    count[rank[unentered]] = np.maximum(count, inside + 1)[rank[unentered]]
    count[(real[order] >= IMMORTAL_COUNT) | np.isin(ids, [*map(id, SINGLETONS)])] = 0

    tags = np.array([TAGS.get(type(each), kinds.CONSTRUCTOR) for each in objects])[order]
    sizes = np.minimum([sys.getsizeof(each, 0) for each in objects], MAX_OBJECT_BYTES)[order]
    width = np.array(widths)[order]
    large = (tags == kinds.CONSTRUCTOR) & (sizes > kinds.MAX_SMALL_BYTES)
    tags[large] = np.where(width[large], kinds.ARRAY, kinds.SCALAR_ARRAY)
    graph = assemble(tags, width, fields, starts, sizes=sizes, counts=count, ids=ids)
    graph.check()
    return graph


def _walk(roots: Sequence[object]) -> _Walk:
    """Breadth first. It has a function of its own so that no local variable is left holding an object."""
    walk = _Walk([*{id(root): root for root in roots}.values()], [], [], [])
    seen = set(map(id, roots))
    # Reading a module's attributes the usual way could run a lazy import.
    modules = [module for module in [*sys.modules.values()] if issubclass(type(module), types.ModuleType)]
    namespaces = {id(object.__getattribute__(module, "__dict__")) for module in modules} - seen
    for index, parent in enumerate(walk.objects):  # The list grows as it is read.
        if issubclass(type(parent), PROGRAM_TYPES) or id(parent) in namespaces:
            walk.unentered.append(index)
            walk.widths.append(0)
            continue
        children = _children(parent)
        walk.widths.append(len(children))
        for child in children:
            walk.children.append(address := id(child))
            if address not in seen:
                seen.add(address)
                walk.objects.append(child)
    return walk


def _children(parent: object) -> list[object]:
    """The collector's view, except that it skips a dict's keys when they are all strings."""
    if type(parent) is dict:
        return [*chain.from_iterable(parent.items())]
    children: list[object] = gc.get_referents(parent)
    if issubclass(type(parent), dict) and isinstance(parent, dict):
        visited = set(map(id, children))
        children += [key for key in dict.keys(parent) if id(key) not in visited]
    return children
