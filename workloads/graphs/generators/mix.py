"""A heap like the Lean elaborator's: every kind of object, in cascades of the sizes measured there."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import NULL, SCALAR, Graph, assemble

OBJECTS_PER_SHARED = 64  # One object in this many is long-lived, and takes the atomic decrements.

# The share of each kind among the objects that could be of it, by their number of children.
# These are our choice, not measurements. All other objects are constructors.
KIND_SHARES = (
    (kinds.STRING, 0, 0, 0.10),
    (kinds.SCALAR_ARRAY, 0, 0, 0.01),
    (kinds.BIGNUM, 0, 0, 0.005),
    (kinds.EXTERNAL, 0, 0, 0.005),
    (kinds.REF, 0, 1, 0.01),
    (kinds.TASK, 0, 1, 0.005),
    (kinds.THUNK, 0, 2, 0.01),
    (kinds.CLOSURE, 0, 15, 0.10),
    (kinds.ARRAY, 0, np.inf, 0.05),
)


def mix(objects: int, largest: int, random: Generator) -> Graph:
    """About `objects` objects, in cascades of at most `largest`."""
    shared = max(1, objects // OBJECTS_PER_SHARED)
    calls = _cascade_sizes(max(1, objects - shared), largest, random)
    ends = shared + np.cumsum(calls)
    total = int(ends[-1])
    roots = np.where(calls > 0, ends - 1, random.integers(shared, size=len(calls)))

    # Each object's parent was built a little after it, within its cascade.
    nodes = np.arange(shared, total)
    top = np.repeat(ends - 1, calls)
    children = nodes[nodes < top]
    parents = np.minimum(children + random.geometric(0.4, len(children)), top[nodes < top])
    degrees = np.bincount(parents, minlength=total)
    tags = _tags(degrees, random)
    tags[:shared] = kinds.CONSTRUCTOR
    awaited = (tags[children] == kinds.TASK) & (degrees[parents] == 1)
    tags[parents[awaited]] = kinds.PROMISE
    tags[parents[(tags[parents] == kinds.PROMISE) & (tags[children] != kinds.TASK)]] = kinds.TASK

    # Constructors and closures get up to three scalars, and the kinds of fixed width their empty fields.
    scalars = np.where(np.isin(tags, (kinds.CONSTRUCTOR, kinds.CLOSURE)), random.integers(4, size=total), 0)
    widths = np.maximum(degrees + scalars, tags == kinds.CONSTRUCTOR)
    widths[np.isin(tags, (kinds.REF, kinds.TASK))] = 1
    widths[tags == kinds.THUNK] = 2
    padded = np.repeat(np.arange(total), widths - degrees)
    padding = np.where(np.isin(tags[padded], (kinds.REF, kinds.THUNK)), NULL, SCALAR)
    owners = np.append(parents, padded)
    fields = np.append(children, padding)[np.argsort(owners + random.random(len(owners)) / 2)]

    payload = np.isin(tags, (kinds.STRING, kinds.SCALAR_ARRAY, kinds.BIGNUM))
    graph = assemble(tags, widths, fields, roots, sizes=payload * random.integers(33, 96, total))
    counts = graph.counts.copy()
    counts[:shared] = -counts[:shared] - 1
    return replace(graph, counts=counts)


def _cascade_sizes(objects: int, largest: int, random: Generator) -> NDArray[np.int64]:
    """Calls drawn from the measured distribution, until they have freed `objects` objects."""
    table = np.loadtxt(Path(__file__).with_name("cascades.csv"), delimiter=",")
    # A cascade of a sixteenth of the heap or more would make the mix depend on one lucky draw.
    low, high, weight = table[table[:, 0] <= min(largest, max(objects // 16, 15))].T
    sizes = np.zeros(0, np.int64)
    while sizes.sum() < objects:
        bucket = random.choice(len(weight), size=objects + 16, p=weight / weight.sum())
        # Uniform in the logarithm within a bucket.
        drawn = low[bucket] * ((high[bucket] + 1) / np.maximum(low[bucket], 1)) ** random.random(len(bucket))
        sizes = np.append(sizes, np.minimum(drawn.astype(np.int64), largest))
    sizes = sizes[: np.searchsorted(np.cumsum(sizes), objects) + 1]
    sizes[-1] -= sizes.sum() - objects
    return sizes


def _tags(degrees: NDArray[np.int64], random: Generator) -> NDArray[np.uint8]:
    tags = np.full(len(degrees), kinds.CONSTRUCTOR, np.uint8)
    draw = random.random(len(degrees))
    for tag, fewest, most, share in KIND_SHARES:
        tags[(draw >= 0) & (draw < share) & (fewest <= degrees) & (degrees <= most)] = tag
        draw -= share
    return tags
