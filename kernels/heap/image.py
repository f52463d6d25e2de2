"""Heap images: a graph with its placement and its expected outcome, ready for any allocator.

An image is worked out once, and workers map it from disk. It speaks of blocks: first the graph's
objects, under their own numbers, then the limbs of its bignums, then any bystanders.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dropbench.files import replacing
from dropbench.kernels.layout import BIG_REQUEST, BIGNUM_BYTES
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import Graph, join
from dropbench.workloads.graphs.placement import place, spacers
from dropbench.workloads.graphs.replay import replay_of

OBJECTS_PER_BYSTANDER = 64


@dataclass(frozen=True, eq=False)
class Image:
    tags: NDArray[np.uint8]
    sizes: NDArray[np.int64]
    counts: NDArray[np.int32]
    offsets: NDArray[np.int64]
    fields: NDArray[np.int32]
    roots: NDArray[np.int32]
    limbs: NDArray[np.int32]  # For a bignum, the block of its limbs.

    requests: NDArray[np.int64]  # Each block's size, plus BIG_REQUEST if it has no prefix.
    sequence: NDArray[np.int32]  # The blocks in order of allocation.
    by_request: NDArray[np.int32]  # The blocks, with equal requests together.
    bounds: NDArray[np.int64]  # Where each request starts in that list, and its end.
    ranks: NDArray[np.int32]  # Sort the addresses within each request; this is where each block's stands.

    freed: NDArray[np.bool_]  # By the oracle, for each block.
    final_counts: NDArray[np.int32]  # By the oracle, for each object that survives.

    visits: NDArray[np.int32]  # These two are those of a capture's `Replay`, and otherwise empty.
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, copies: Sequence[Graph], placement: str, seed: int, *, bystanders: bool = False) -> Self:
        """The image of these graphs side by side, each placed within its own stretch of memory.

        Bystanders are blocks that stay allocated, spread evenly among the objects on request. They also
        fill the gaps of a captured heap.
        """
        from dropbench.workloads.graphs.oracle import outcome  # Workers map images without importing SciPy.

        graph = join(copies)
        expected = outcome(graph)
        n = len(graph)
        big = (graph.tags >= kinds.CLOSURE) & (graph.tags <= kinds.STRING)
        bignums = np.flatnonzero(graph.tags == kinds.BIGNUM)
        neighbours = np.append(np.arange(0, n if bystanders else 0, OBJECTS_PER_BYSTANDER), spacers(graph, placement))
        own = graph.sizes + big * BIG_REQUEST
        own[bignums] = BIGNUM_BYTES
        requests = np.concatenate([own, graph.sizes[bignums] - BIGNUM_BYTES + BIG_REQUEST, own[neighbours]])
        limbs = np.zeros(n, np.int32)
        limbs[bignums] = n + np.arange(len(bignums))

        beside = np.concatenate([np.arange(n), bignums, neighbours])
        replay = replay_of(graph, expected.freed, placement)
        sequence = np.argsort(replay.ranks[beside], kind="stable")
        by_request = sequence[np.argsort(requests[sequence], kind="stable")]
        sorted_requests = requests[by_request]
        copy = np.searchsorted(np.cumsum([len(each) for each in copies]), beside[by_request], side="right")
        new_request = np.diff(sorted_requests, prepend=0) != 0
        pools = np.cumsum(new_request | (np.diff(copy, prepend=0) != 0)) - 1
        ranks = np.empty(len(requests), np.int32)
        ranks[by_request] = place(pools, sorted_requests, placement, np.random.default_rng([seed, 1 << 40]))
        return cls(
            **graph.arrays(),
            limbs=limbs,
            requests=requests,
            sequence=sequence.astype(np.int32),
            by_request=by_request.astype(np.int32),
            bounds=np.append(np.flatnonzero(new_request), len(requests)),
            ranks=ranks,
            freed=np.concatenate([expected.freed, expected.freed[bignums], np.zeros(len(neighbours), np.bool_)]),
            final_counts=expected.counts,
            visits=replay.visits,
            starts=replay.starts,
        )

    @property
    def objects(self) -> int:
        return len(self.tags)

    @property
    def own_blocks(self) -> int:
        """How many blocks come before the bystanders."""
        return self.objects + int(np.count_nonzero(self.limbs))

    def fingerprint(self) -> str:
        """Differs if anything does that decides what is built, and where."""
        hashed = hashlib.sha256()
        for field in fields(self):
            hashed.update(np.ascontiguousarray(getattr(self, field.name)).data)
        return hashed.hexdigest()[:16]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            with replacing(folder / f"{field.name}.npy", is_scratch=True) as file:
                np.save(file, getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        mapped = {field.name: np.load(folder / f"{field.name}.npy", mmap_mode="r") for field in fields(cls)}
        return cls(**{name: np.asarray(array) for name, array in mapped.items()})
