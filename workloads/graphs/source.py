"""From a workload's spec to its graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dropbench.errors import InputError
from dropbench.workloads.graphs.catalog import (
    CAPTURES,
    FILE_KEYS,
    GENERATOR_KEYS,
    GENERATORS,
    NAMED_GRAPHS,
    capture_path,
)
from dropbench.workloads.graphs.generators.generate import generate
from dropbench.workloads.graphs.graph import Graph
from dropbench.workloads.programs.catalog import PROGRAMS, shipped_name
from dropbench.workloads.spec import Key, Spec

# Measured peaks while a graph is generated, traced by the oracle, laid out and checked, with a margin.
BYTES_PER_OBJECT, BYTES_PER_FIELD = 240, 60
MOST_BATCH_BYTES = 4 << 20  # Copies of a small graph stop here, however few objects they hold.


class GraphSource:
    """A generator or a file, with its keys checked. Nothing is generated or read until `graph` is called."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.name = spec, spec.name.lower()
        file = capture_path(self.name) if self.name in CAPTURES else spec.path
        self.path = None if self.name in GENERATORS else file
        if self.path and not self.path.exists():
            if self.path.suffix or len(self.path.parts) > 1:
                raise InputError(f"there is no workload file {spec.name!r}")
            if shipped_name(spec.name):
                raise InputError(f"{spec.name} is a program, and has no graph; name a generator or a heap's file")
            raise spec.unknown("workload", [*NAMED_GRAPHS, *PROGRAMS])
        self.keys: Mapping[str, Key] = FILE_KEYS if self.path else GENERATOR_KEYS | dict(GENERATORS[self.name].own_keys)
        self.values = spec.resolve(self.keys)
        if self.values.get("surviving", 0) + self.values.get("persistent", 0) >= 1:
            raise InputError(f"{spec.title!r} leaves nothing to free; keep surviving plus persistent below 1")

    def memory_bytes(self) -> int:
        """About the most memory that generating and measuring the graph takes or, for a file, reading it.

        A file's size says little about its graph, so ask `memory_to_measure` once it is read.
        """
        if self.path:
            from dropbench.workloads.graphs.readers.files import memory_to_read

            return memory_to_read(self.path)
        return int(self.values["n"] * (BYTES_PER_OBJECT + (2 + self.values.get("sharing", 0)) * BYTES_PER_FIELD))

    def graph(self, variant: int = 0) -> Graph:
        """The graph. Other variants of a generated one have the same parameters, and other random choices."""
        if self.path:
            from dropbench.workloads.graphs.readers.files import read_graph

            return read_graph(self.path)
        shape: dict[str, Any] = {key: value for key, value in self.values.items() if key not in FILE_KEYS}
        return generate(self.name, np.random.default_rng([self.values["seed"], variant]), **shape)

    def batch(self, least_objects: int) -> list[Graph]:
        """Enough copies to hold this many objects: variants in no order, which a branch predictor cannot learn."""
        first = self.graph()
        copies = min(-(-least_objects // len(first)), max(1, MOST_BATCH_BYTES // int(first.sizes.sum())))
        if self.path:
            return [first] * copies
        variants = [first, *map(self.graph, range(1, min(copies, 256)))]
        drawn = np.random.default_rng(self.values["seed"]).integers(len(variants), size=copies - len(variants))
        return variants + [variants[index] for index in drawn]


def memory_to_measure(copies: Sequence[Graph]) -> int:
    """About the most bytes that laying these graphs out takes, or holding their heap and a copy to restore it from."""
    laying_out = sum(len(copy) * BYTES_PER_OBJECT + len(copy.fields) * BYTES_PER_FIELD for copy in copies)
    return max(laying_out, 2 * sum(int(copy.sizes.sum()) for copy in copies))


def shape_of(graph: Graph) -> dict[str, int]:
    """What a graph holds, and what dropping its roots leaves."""
    from dropbench.workloads.graphs.oracle import outcome

    expected = outcome(graph)
    return {
        "objects": len(graph),
        "edges": int((graph.fields >= 0).sum()),
        "roots": len(graph.roots),
        "freed": int(expected.freed.sum()),
        "survivors": int((~expected.freed).sum()),
        "leaked": expected.leaked,
        "shared": int((np.abs(graph.counts) > 1).sum()),
        "atomic": int((graph.counts < 0).sum()),
        "persistent": int((graph.counts == 0).sum()),
        "widest": int(graph.widths.max()),
        "bytes": int(graph.sizes.sum()),
    }
