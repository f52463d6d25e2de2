"""A graph in the coordinator: generated or read once, and saved as an image for the workers."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from dropbench.errors import InputError
from dropbench.harness.benches.base import Prepared, Subject
from dropbench.harness.benches.graph.bench import GraphBench
from dropbench.harness.host import require_memory
from dropbench.kernels.catalog import builds, kept
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.heap.image import Image
from dropbench.kernels.toolchain.build import Build
from dropbench.kernels.toolchain.cache import digest
from dropbench.results.records import Case, Settings
from dropbench.workloads.graphs.graph import Graph
from dropbench.workloads.graphs.source import GraphSource, memory_to_measure, shape_of
from dropbench.workloads.spec import Key, Spec

# The cheapest loop frees this many objects in 16 microseconds, and reading the clock takes 0.05.
BATCH_OBJECTS = 1 << 14


class GraphSubject(Subject):
    measures = ("drop", "churn")

    def __init__(self, case: Case, settings: Settings) -> None:
        super().__init__(case, settings)
        self.source = GraphSource(Spec.parse(case.spec))
        self.strategies = [resolve(Spec.parse(cell.spec), cell.revision, cell.kept) for cell in case.cells]
        if case.measure == "churn" and any(strategy.is_bound for strategy in self.strategies):
            raise InputError("the floor bounds a single drop; leave it out, or use --measure drop")

    @classmethod
    def keys(cls, spec: Spec) -> Mapping[str, Key]:
        return GraphSource(spec).keys

    def memory_bytes(self) -> int:
        return self.source.memory_bytes()

    def builds(self) -> list[Build]:
        wanted = (builds.of_strategy(strategy, self.case.allocator).values() for strategy in self.strategies)
        return [builds.driver(self.case.allocator), builds.AUDIT, *(build for each in wanted for build in each)]

    def code(self, cell: int) -> str:
        return self.case.cells[cell].kept or kept.keep(self.strategies[cell], self.case.allocator)

    def prepare(self, scratch: Path) -> Prepared:
        folder = scratch / digest(self.case.spec, self.case.measure)
        if not folder.exists():  # The same workload on another allocator has the same image.
            copies = self.source.batch(BATCH_OBJECTS)
            if not len(copies[0].roots):
                raise InputError(
                    f"{self.case.workload} has no root to drop: every object has a parent; "
                    "in an edge list, add a row whose parent is a new id"
                )
            self._save(copies, folder)
        return self._prepared(folder)

    def inspect(self, scratch: Path, ask: Callable[[Prepared], Mapping[str, Any]], *, order: bool) -> dict[str, Any]:
        graph = self.source.graph()
        self._save([graph], scratch)
        prepared = self._prepared(scratch)
        facts = {**prepared.shape, **ask(prepared)}
        orders = {name: graph.names(facts.pop(name)) for name in ("order", "finalizer_order")}
        return facts | orders if order else facts

    def _save(self, copies: list[Graph], folder: Path) -> None:
        values, first = self.source.values, copies[0]
        require_memory(memory_to_measure(copies), self.case.workload)
        image = Image.of(copies, values["placement"], values["seed"], bystanders=self.case.measure == "churn")
        image.save(folder)
        facts = {"fingerprint": image.fingerprint(), "shape": shape_of(first), "copies": len(copies)}
        facts["heap_bytes"] = 0 if self.case.measure == "churn" else sum(int(copy.sizes.sum()) for copy in copies)
        (folder / "facts.json").write_text(json.dumps(facts))

    def _prepared(self, folder: Path) -> Prepared:
        churn, allocator = self.case.measure == "churn", self.case.allocator
        facts = json.loads((folder / "facts.json").read_bytes())
        bench = partial(
            GraphBench,
            folder,
            builds.driver(allocator).entry(),
            builds.AUDIT.entry(),
            [builds.built(strategy, allocator) for strategy in self.strategies],
            allocator=allocator,
            copies=facts["copies"],
            churn=churn,
            cold=self.settings.cache == "cold",
            huge_pages=self.settings.huge_pages,
        )
        size = facts["shape"]["objects"] + facts["shape"]["edges"]
        return Prepared(bench, **facts, timeout_s=10 + size * 1e-5, countable=not churn)
