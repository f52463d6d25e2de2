"""Graphs from Lean's compacted heaps.

Objects lie end to end, so where one starts depends on the size of the one before. To keep that walk
out of Python, every word that could be a header is sized as if it were one, and SciPy follows the
chain from the first. Small files are laid end to end too, and share one pass.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from dropbench.errors import InputError
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import NULL, SCALAR, Graph, assemble, join
from dropbench.workloads.graphs.readers.olean_files import REMEDY, Region, damaged, modules_in, parts_up_to, read_region

Words = NDArray[np.int64]

BATCH_WORDS = 1 << 17  # Enough to spread NumPy's cost per call, and few enough to stay in cache.
LOOKAHEAD_WORDS = 3  # A header and all that can be needed to size its object.


def read_module(path: Path) -> Graph:
    """One file with the parts before it. Ids are offsets from the start of the first part."""
    regions = [read_region(part) for part in parts_up_to(path)]
    return _Batch(regions, linked=True).graph()


def read_folder(folder: Path) -> Graph:
    graphs = [_Batch(regions, linked=False).graph() for regions in _batches(modules_in(folder))]
    return replace(join(graphs), ids=None)


def _batches(paths: Sequence[Path]) -> Iterator[list[Region]]:
    regions, words = [], 0
    for path in paths:
        regions.append(read_region(path))
        words += len(regions[-1].words)
        if words >= BATCH_WORDS or path == paths[-1]:
            yield regions
            regions, words = [], 0


class _Objects(NamedTuple):
    """Positions count words from the start of the batch."""

    starts: Words
    ends: Words
    tags: NDArray[np.uint8]
    widths: Words
    first_fields: Words


def _decode(words: Words, starts: Words) -> _Objects:
    """What objects these would be, if they were objects. One that cannot be ends where it starts."""
    headers = words[starts]
    tags, widths = (headers >> 56).astype(np.uint8), (headers >> 48) & 0xFF
    sizes, first_fields = (headers >> 32) & 0xFFFF, starts + 1

    rare = np.flatnonzero(tags > kinds.LAST_CONSTRUCTOR)
    second, third = words[starts[rare] + 1], words[starts[rare] + 2]
    # Clipped so that no product overflows; a length that is out of range still ends past the batch.
    length = np.minimum(second.view(np.uint64), 8 * len(words)).astype(np.int64)
    layouts: dict[int, tuple[Words | int, Words | int, int]] = {  # Bytes, fields, words before the fields.
        kinds.ARRAY: (24 + 8 * length, length, 3),
        kinds.SCALAR_ARRAY: (24 + widths[rare] * length, 0, 3),
        kinds.STRING: (32 + length, 0, 5),
        kinds.BIGNUM: (24 + 8 * np.abs(second >> 32), 0, 4),
        kinds.CLOSURE: (sizes[rare], (third >> 16) & 0xFFFF, 3),
        kinds.THUNK: (24, 2, 1),
        kinds.TASK: (24, 1, 1),
        kinds.REF: (16, 1, 1),
        kinds.PROMISE: (16, 1, 1),
    }
    rare_tags = tags[rare]
    matches = [rare_tags == tag for tag in layouts]
    sizes[rare], widths[rare], skipped = (np.select(matches, column) for column in zip(*layouts.values(), strict=True))
    first_fields[rare] = starts[rare] + np.maximum(skipped, 1)

    ends = starts + ((sizes + 7) >> 3)
    return _Objects(starts, np.where(first_fields + widths <= ends, ends, starts), tags, widths, first_fields)


class _Batch:
    """Regions laid end to end. If `linked`, they are one module's parts, and share an address space."""

    def __init__(self, regions: Sequence[Region], *, linked: bool) -> None:
        self.regions, self.linked = regions, linked
        self.words = np.concatenate([*(r.words for r in regions), np.zeros(LOOKAHEAD_WORDS, np.int64)])
        self.bounds = np.cumsum([0, *(len(region.words) for region in regions)])
        self.addresses = np.array([region.base + region.first_byte for region in regions])

    def graph(self) -> Graph:
        objects = self._walk()
        starts, ends, tags, widths, first_fields = objects
        numbers = np.full(len(self.words), -1, np.int32)  # By position; the last is never an object.
        numbers[starts] = np.arange(len(starts))

        offsets = np.cumsum(widths) - widths
        slots = np.repeat(first_fields - offsets, widths) + np.arange(widths.sum())
        thunks = offsets[tags == kinds.THUNK]
        slots[thunks] += 1  # A thunk stores its value first, but releases its closure first.
        slots[thunks + 1] -= 1
        fields = self._fields(slots, objects, numbers)

        pointers = np.array([region.root for region in self.regions])
        roots = numbers[self._positions(pointers, np.arange(len(self.regions)))]
        for region, root in zip(self.regions, roots, strict=True):
            if root < 0:
                raise damaged(region.path, region.first_byte - 8, "the root pointer leads to no object")

        addresses = self._addresses(starts)
        bignums = tags == kinds.BIGNUM
        for position in starts[bignums][self.words[starts[bignums] + 2] != addresses[bignums] + 24][:1]:
            raise self._foreign_bignum(position)
        ids = addresses - self.regions[0].base
        graph = assemble(tags, widths, fields, roots, sizes=8 * (ends - starts), ids=ids)
        self._refuse(starts[graph.counts == 0], lambda _: "nothing points to this object")
        return graph

    def _walk(self) -> _Objects:
        """The objects, which must tile every region exactly."""
        total = self.bounds[-1]
        # A header's count is 0. Other words can look the same, but the chain steps over them.
        maybe = _decode(self.words, np.flatnonzero(self.words[:total].astype(np.uint32) == 0))
        stop = len(maybe.starts)  # One more node, for every word that is no header.
        nodes = np.full(total + 1, stop, np.int32)
        nodes[maybe.starts] = np.arange(stop)
        rows = np.minimum(np.arange(stop + 2, dtype=np.int32), stop)
        steps = csr_array((np.ones(stop), nodes[np.minimum(maybe.ends, total)], rows), (stop + 1, stop + 1))
        chain = csgraph.breadth_first_order(steps, int(nodes[0]), return_predecessors=False)
        chain = chain[chain != stop].astype(np.intp)
        objects = _Objects(*(column[chain] for column in maybe))

        starts, ends = objects.starts, objects.ends
        limits = self.bounds[self._regions_of(starts) + 1]
        self._refuse(starts[ends > limits], lambda _: "the file is cut off inside this object")
        if (reached := ends[-1] if len(ends) else 0) < total:
            if self.words[reached] >> 56 & 0xFF == kinds.BIGNUM:
                raise self._foreign_bignum(reached)
            self._refuse(np.array([reached]), lambda word: f"{word:#018x} is not the header of an object")
        return objects

    def _fields(self, slots: Words, objects: _Objects, numbers: NDArray[np.int32]) -> NDArray[np.int32]:
        values = self.words[slots]
        owners = np.repeat(np.arange(len(objects.starts), dtype=np.int32), objects.widths)
        homes = np.repeat(self._regions_of(objects.starts), objects.widths)
        fields = numbers[self._positions(values, homes)]
        suspect = np.flatnonzero(((fields < 0) | (fields >= owners)) & (values & 1 == 0))
        empty = (values[suspect] == 0) & np.isin(objects.tags[owners[suspect]], (kinds.THUNK, kinds.REF))
        self._refuse(slots[suspect[~empty]], lambda word: f"the pointer {word:#x} leads to no earlier object")
        fields[fields < 0] = SCALAR
        fields[suspect] = NULL
        return fields

    def _positions(self, pointers: Words, homes: Words) -> Words:
        """Where pointers that were found in the regions `homes` lead, or -1."""
        if self.linked:
            homes = np.clip(np.searchsorted(self.addresses, pointers, side="right") - 1, 0, homes)
        offsets = pointers - self.addresses[homes]
        inside = (offsets >= 0) & (offsets < 8 * np.diff(self.bounds)[homes]) & (offsets & 7 == 0)
        return np.where(inside, self.bounds[homes] + (offsets >> 3), -1)

    def _regions_of(self, positions: Words) -> Words:
        """The region of each position, given in ascending order."""
        return np.repeat(np.arange(len(self.regions)), np.diff(np.searchsorted(positions, self.bounds)))

    def _addresses(self, positions: Words) -> Words:
        origins: Words = self.addresses - 8 * self.bounds[:-1]
        return origins[self._regions_of(positions)] + 8 * positions

    def _refuse(self, positions: Words, cause: Callable[[int], str]) -> None:
        """Raise for the first of the positions, if any. `cause` is given the word that stands there."""
        if len(positions):
            raise self._error(int(positions[0]), cause(int(self.words[positions[0]]) % 2**64))

    def _foreign_bignum(self, position: int) -> InputError:
        cause = "a bignum is not in GMP's layout, so the file is from a Lean built without GMP, or is damaged"
        return self._error(position, cause, "build the module with a Lean that uses GMP")

    def _error(self, position: int, cause: str, remedy: str = REMEDY) -> InputError:
        index = int(np.searchsorted(self.bounds, position, side="right")) - 1
        region = self.regions[index]
        return damaged(region.path, region.first_byte + 8 * (position - self.bounds[index]), cause, remedy)
