"""A heap like the Lean elaborator's: its kinds of object and its sizes of cascade, as measured there."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import NULL, SCALAR, Graph, assemble

OBJECTS_PER_SHARED = 64  # One object in this many is long-lived, and takes the atomic decrements.

LEAST_SHARE = 0.002  # Of any kind, however rare it is in the elaborator, so that a loop meets them all.

# The most children that an object of each kind is given. A promise is made from the parent of a task.
MOST_CHILDREN = {
    **dict.fromkeys(("string", "scalar-array", "bignum", "external"), 0),
    "ref": 1,
    "task": 1,
    "thunk": 2,
    "closure": 15,
    "array": np.inf,
}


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
    shares = _kind_shares()
    tags = _tags(degrees, shares, random)
    tags[:shared] = kinds.CONSTRUCTOR
    awaiting = parents[(tags[children] == kinds.TASK) & (degrees[parents] == 1) & (tags[parents] == kinds.CONSTRUCTOR)]
    tags[random.permutation(awaiting)[: random.binomial(total, shares["promise"])]] = kinds.PROMISE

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


def _kind_shares() -> dict[str, float]:
    """Among the objects that the elaborator was measured to free."""
    names, counts = np.genfromtxt(Path(__file__).with_name("kinds.csv"), str, delimiter=",").T
    measured = dict(zip(names, counts.astype(float) / counts.astype(float).sum(), strict=True))
    return {name: max(measured.get(name, 0), LEAST_SHARE) for name in kinds.KINDS}


def _tags(degrees: NDArray[np.int64], shares: dict[str, float], random: Generator) -> NDArray[np.uint8]:
    """Each kind takes its share from the objects that have few enough children for it. The rest are constructors."""
    tags = np.full(len(degrees), kinds.CONSTRUCTOR, np.uint8)
    for name, most in MOST_CHILDREN.items():
        suited = np.flatnonzero((tags == kinds.CONSTRUCTOR) & (degrees <= most))
        wanted = min(random.binomial(len(degrees), shares[name]), len(suited))
        tags[random.choice(suited, wanted, replace=False)] = kinds.KINDS[name].tag
    return tags
