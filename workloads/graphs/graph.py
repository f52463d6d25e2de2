"""Object graphs: what a heap holds, before it has any addresses."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dropbench.errors import InputError
from dropbench.workloads.graphs import kinds

SCALAR = -1  # A field that holds a value, not a reference.
NULL = -2  # An empty field of a thunk or ref.

MAX_OBJECTS = 2**30
MAX_OBJECT_BYTES = 2**36
MAX_COUNT = 2**31 - 1

ARRAY_TYPES = {
    "tags": np.uint8,
    "sizes": np.int64,
    "counts": np.int32,
    "offsets": np.int64,
    "fields": np.int32,
    "roots": np.int32,
}


def _by_tag(column: str) -> NDArray[np.int64]:
    """One column of the table of kinds, indexed by tag. Unknown tags hold -1."""
    table = np.full(256, -1)
    for kind in kinds.KINDS.values():
        table[kind.tag] = getattr(kind, column)
    table[: kinds.LAST_CONSTRUCTOR + 1] = table[kinds.CONSTRUCTOR]
    return table


FIXED_BYTES, MIN_FIELDS, MAX_FIELDS = map(_by_tag, ("fixed_bytes", "min_fields", "max_fields"))


@dataclass(frozen=True, eq=False)
class Graph:
    """Objects are numbered in order of allocation, which sequential placement keeps.

    `check` holds the invariants, and only a graph that passes it may reach a kernel.
    """

    tags: NDArray[np.uint8]
    sizes: NDArray[np.int64]  # Bytes, header included; a multiple of 8.
    # Lean's counts: above 0 plain, below 0 atomic, 0 persistent. What the fields and roots
    # do not account for is held from outside, and keeps the object alive.
    counts: NDArray[np.int32]
    offsets: NDArray[np.int64]  # Object i has the fields from offsets[i] up to offsets[i + 1].
    fields: NDArray[np.int32]  # An object's number, SCALAR or NULL, in the order of release.
    roots: NDArray[np.int32]  # Each entry gives up one reference, in this order.
    ids: NDArray[Any] | None = None  # What the input calls each object, if not by its number.
    # Where a captured object lay, in ascending order. Objects that had one block in turn have the same address.
    addresses: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.tags)

    @property
    def widths(self) -> NDArray[np.int64]:
        """The number of fields of each object."""
        return np.diff(self.offsets)

    @property
    def owners(self) -> NDArray[np.int32]:
        """The object that each field belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.widths)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in ARRAY_TYPES}

    def names(self, objects: NDArray[np.integer]) -> list[Any]:
        """The input's own ids of these objects."""
        return list((objects if self.ids is None else self.ids[objects]).tolist())

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in (*self.arrays().values(), self.addresses):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def check(self) -> None:
        """Raise InputError, naming the first object at fault, unless a kernel can safely free this graph."""
        n, widths = len(self), self.widths
        if not 0 < n <= MAX_OBJECTS:
            raise InputError(f"a graph needs from 1 to {MAX_OBJECTS:,} objects, not {n:,}")
        lengths = {len(self.sizes), len(self.counts), len(widths)}
        lengths |= {len(optional) for optional in (self.ids, self.addresses) if optional is not None}
        if lengths != {n} or self.offsets[0] != 0 or self.offsets[-1] != len(self.fields) or widths.min() < 0:
            raise InputError("the graph's arrays disagree in length")
        if ((self.roots < 0) | (self.roots >= n)).any():
            raise InputError("a root is no object of the graph")

        def refuse(objects: NDArray[np.integer], fault: str) -> None:
            if len(objects):
                raise InputError(f"object {self.names(objects[:1])[0]!r} {fault}")

        def having(fields: NDArray[np.bool_]) -> NDArray[np.integer]:
            return np.searchsorted(self.offsets, np.flatnonzero(fields), side="right") - 1

        where, tags, sizes = np.flatnonzero, self.tags, self.sizes
        refuse(where(FIXED_BYTES[tags] < 0), "has an unknown tag")
        refuse(where(widths > MAX_FIELDS[tags]), "has more fields than its kind can hold")
        refuse(where(widths < MIN_FIELDS[tags]), "has fewer fields than its kind needs")
        refuse(where(sizes < least_sizes(tags, widths)), "is too small for its kind and fields")
        if self.addresses is not None:
            refuse(where(self.addresses < np.append(0, self.addresses[:-1])), "is out of the order of addresses")
        refuse(where(sizes % 8), "has a size that is no multiple of 8")
        refuse(where(sizes > MAX_OBJECT_BYTES), f"is larger than {MAX_OBJECT_BYTES:,} bytes")
        refuse(having((self.fields < NULL) | (self.fields >= n)), "refers to no object of the graph")
        nullable = having(self.fields == NULL)
        refuse(nullable[~np.isin(tags[nullable], (kinds.THUNK, kinds.REF))], "has a null field")
        promises = where(tags == kinds.PROMISE)
        promised = self.fields[self.offsets[promises]]
        refuse(promises[(promised < 0) | (tags[promised] != kinds.TASK)], "is a promise that holds no task")
        short = np.abs(self.counts.astype(np.int64)) < references(n, self.fields, self.roots)
        refuse(where(short & (self.counts != 0)), "has a count below the number of references to it")


def least_sizes(tags: NDArray[np.uint8], widths: NDArray[np.integer]) -> NDArray[np.int64]:
    """The bytes that objects of these kinds need for this many fields."""
    return FIXED_BYTES[tags] + 8 * widths.astype(np.int64)


def references(objects: int, fields: NDArray[np.integer], roots: NDArray[np.integer]) -> NDArray[np.int64]:
    """How many fields and roots refer to each object."""
    return np.bincount(fields[fields >= 0], minlength=objects) + np.bincount(roots, minlength=objects)


def assemble(
    tags: ArrayLike,
    widths: ArrayLike,
    fields: ArrayLike,
    roots: ArrayLike,
    *,
    sizes: ArrayLike = 0,
    counts: ArrayLike | None = None,
    ids: NDArray[Any] | None = None,
    addresses: NDArray[np.int64] | None = None,
) -> Graph:
    """A graph from its parts, not yet checked.

    A constructor with too many fields for its header becomes an array. Sizes are raised to
    what the fields need, in whole words. Counts default to the references within the graph.
    """
    width = np.asarray(widths, np.int64)
    tag = np.broadcast_to(np.asarray(tags, np.uint8), width.shape).copy()
    tag[(tag <= kinds.LAST_CONSTRUCTOR) & (width > kinds.MAX_CONSTRUCTOR_FIELDS)] = kinds.ARRAY
    field, root = np.asarray(fields, np.int32), np.asarray(roots, np.int32)
    return Graph(
        tags=tag,
        sizes=np.maximum((np.asarray(sizes, np.int64) + 7) & ~7, least_sizes(tag, width)),
        counts=np.asarray(references(len(tag), field, root) if counts is None else counts, np.int32),
        offsets=np.concatenate([[0], np.cumsum(width)]),
        fields=field,
        roots=root,
        ids=ids,
        addresses=addresses,
    )


def join(graphs: Sequence[Graph]) -> Graph:
    """Several graphs as one, in order, without their ids."""
    if len(graphs) == 1:
        return graphs[0]
    firsts = np.cumsum([0, *map(len, graphs)])[:-1]
    parts = list(zip(graphs, firsts, strict=True))
    # Each graph's addresses go on from where those of the last one ended.
    steps = [np.diff(each.addresses, prepend=each.addresses[0]) for each in graphs if each.addresses is not None]
    return assemble(
        np.concatenate([graph.tags for graph in graphs]),
        np.concatenate([graph.widths for graph in graphs]),
        np.concatenate([graph.fields + np.int32(first) * (graph.fields >= 0) for graph, first in parts]),
        np.concatenate([graph.roots + first for graph, first in parts]),
        sizes=np.concatenate([graph.sizes for graph in graphs]),
        counts=np.concatenate([graph.counts for graph in graphs]),
        addresses=np.cumsum(np.concatenate(steps)) if len(steps) == len(graphs) else None,
    )
