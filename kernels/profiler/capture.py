"""From a trace of calls to a graph whose roots, dropped in order, free just what those calls freed.

The program did other work between its calls: it took new references, and used freed blocks again. A replay cannot,
so the graph holds every object from the start, with a count that covers all the decrements that the trace shows.
"""

import numpy as np
from numpy.typing import NDArray

from dropbench.kernels.layout import LINK_MASK, WORD
from dropbench.kernels.profiler.layout import ROOT, STEP_MASK, Step
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import MAX_COUNT, MIN_FIELDS, SCALAR, Graph, assemble

Words = NDArray[np.int64]

LARGEST_SURVIVOR_BYTES = 4096  # A loop reads only a survivor's header, so the rest need not fill a replay's heap.
_PLAIN, _ATOMIC = (Step.FREED, Step.KEPT), (Step.FREED_ATOMIC, Step.KEPT_ATOMIC)


def graph_of(entries: Words) -> Graph:
    """Where a trace was cut, the dead objects that the loop had not yet entered have no fields."""
    steps = (entries[:, 0] & STEP_MASK).astype(np.uint8)
    objects, last_visits = _identify(entries, steps)
    is_root, is_entered = entries[:, 0] & ROOT != 0, steps == Step.ENTERED
    is_field = ~is_root & ~is_entered
    owners = objects[is_entered][np.cumsum(is_entered)[is_field] - 1]

    first, second = entries[last_visits].T
    last_steps, tags = steps[last_visits], (first >> 56).astype(np.uint8)
    dies = np.isin(last_steps, (Step.FREED, Step.FREED_ATOMIC))
    decrements = np.bincount(objects[~is_entered & (steps != Step.SCALAR)])
    left = np.where(dies, 0, np.maximum(np.abs(second.astype(np.int32).astype(np.int64)) - 1, 1))
    counts = _signs(last_steps) * np.minimum(decrements + left, MAX_COUNT // 2)
    sizes = np.where(dies, (second >> 32) * WORD, np.minimum((second >> 32) * WORD, LARGEST_SURVIVOR_BYTES))
    addresses = first & LINK_MASK & ~STEP_MASK

    # The trace shows no field of a survivor, a task or a promise, yet some kinds must have them.
    if (tags == kinds.PROMISE).any():  # One more object, a persistent task, stands for those of all promises.
        tags, sizes, counts = np.append(tags, kinds.TASK), np.append(sizes, 0), np.append(counts, 0)
        addresses = np.append(addresses, addresses[-1])
    widths = np.bincount(owners, minlength=len(tags))
    lacking = np.repeat(np.arange(len(tags)), np.maximum(MIN_FIELDS[tags] - widths, 0))
    fields = np.append(objects[is_field], np.where(tags[lacking] == kinds.PROMISE, len(tags) - 1, SCALAR))
    return assemble(
        tags,
        np.maximum(widths, MIN_FIELDS[tags]),
        fields[np.argsort(np.append(owners, lacking), kind="stable")],
        objects[is_root],
        sizes=sizes,
        counts=counts,
        addresses=addresses,
    )


def _identify(entries: Words, steps: NDArray[np.uint8]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """The object of each entry, numbered in order of address, and the entry that last decremented each object.

    Entries at one address are of one object until it dies, or until its kind, size or sort of count changes.
    """
    addresses = entries[:, 0] & LINK_MASK & ~STEP_MASK
    order = np.flatnonzero(steps != Step.SCALAR)
    order = order[np.argsort(addresses[order], kind="stable")]
    steps = steps[order]
    is_new = np.append(True, ~np.isin(steps[:-1], (Step.KEPT, Step.KEPT_ATOMIC, Step.PERSISTENT)))
    for trait in (addresses[order], entries[order, 0] >> 56, entries[order, 1] >> 32, _signs(steps)):
        is_new[1:] |= trait[1:] != trait[:-1]
    is_visit = steps != Step.ENTERED
    is_new &= is_visit
    objects = np.full(len(entries), SCALAR, np.int32)
    objects[order] = np.cumsum(is_new) - 1
    return objects, order[is_visit][np.append(is_new[is_visit][1:], True)]


def _signs(steps: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Of the counts that these steps met."""
    return np.isin(steps, _PLAIN).astype(np.int8) - np.isin(steps, _ATOMIC)
