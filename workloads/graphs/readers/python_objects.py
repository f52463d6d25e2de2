"""Graphs from live Python objects."""

import gc
import sys
import types
from collections import deque
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    `isolated` is set. Immortal objects are persistent. Types, modules, named functions and frames are
    surviving leaves, but a closure holds what it captured. Objects are ordered by address, and their ids
    are their `id()`.
    """
    if not roots:
        raise InputError("graph_from_objects needs at least one object")
    if names := [type(root).__name__ for root in roots if _is_program(root)]:
        raise InputError(f"a {names[0]} is part of the program; pass data, such as its vars()")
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
        if _is_program(parent) or id(parent) in namespaces:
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


def _is_program(value: object) -> bool:
    """A lambda, or a function defined inside another, is made as the program runs, and so is data."""
    if type(value) is types.FunctionType:
        return "<" not in value.__code__.co_qualname
    return issubclass(type(value), PROGRAM_TYPES)


def _children(parent: object) -> list[object]:
    """The collector's view, and what it skips: a dict's keys when they are all strings, and NumPy's references."""
    if type(parent) is dict:
        return [*chain.from_iterable(parent.items())]
    children: list[object] = gc.get_referents(parent)
    if type(parent) is types.FunctionType:
        return [child for child in children if child is not parent.__globals__ and child is not parent.__builtins__]
    if issubclass(type(parent), dict) and isinstance(parent, dict):
        visited = set(map(id, children))
        children += [key for key in dict.keys(parent) if id(key) not in visited]
    if issubclass(type(parent), np.ndarray) and isinstance(parent, np.ndarray):
        children += _elements(np.asarray(parent)) if parent.base is None else [parent.base]
    return children


def _elements(array: NDArray[Any]) -> list[object]:
    """The Python objects in an array, which may be in the fields of its records."""
    if array.dtype.names:
        return [element for name in array.dtype.names for element in _elements(array[name])]
    return list(array.flat) if array.dtype == object else []
