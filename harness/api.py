"""The Python API. Its functions take what the commands of the same names take.

Their keywords are the keys of a suite file, with `suite`, `out`, `scheduler` and `quiet`.
"""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.suite import Suite
from dropbench.harness.run.inspection import inspect_workload
from dropbench.harness.run.launch import execute, write_outputs
from dropbench.harness.run.progress import Progress
from dropbench.results.folder import read_run
from dropbench.results.records import Kind
from dropbench.results.summary import summarize
from dropbench.workloads.graphs.graph import Graph
from dropbench.workloads.graphs.readers.saved import save_graph
from dropbench.workloads.graphs.source import GraphSource
from dropbench.workloads.spec import Spec

Text: TypeAlias = str | os.PathLike[str]
Workload: TypeAlias = Text | Graph


def run(
    workloads: Workload | Sequence[Workload] = (), strategies: Text | Sequence[Text] = (), **options: Any
) -> pd.DataFrame:
    """Time strategies against the first of them. Gives summary.csv's rows, with the folder in `attrs["folder"]`."""
    return _measure("run", workloads, strategies, options)


def sweep(
    workloads: Workload | Sequence[Workload] = (), strategies: Text | Sequence[Text] = (), **options: Any
) -> pd.DataFrame:
    """Like `run`, against `dfs`, over the values in `vary`: by default, capacities from 1 to 1024."""
    return _measure("sweep", workloads, strategies, options)


def load(folder: Text) -> pd.DataFrame:
    """The summary of a stored run, finished or not."""
    table = summarize(read_run(Path(folder)))
    table.attrs["folder"] = Path(folder)
    return table


def inspect(workload: Workload, strategy: Text = "dfs", *, order: bool = False) -> dict[str, Any]:
    """A workload's shape, and exactly what a strategy does to it."""
    with _specs(workload) as (spec,):
        return inspect_workload(spec, os.fspath(strategy), order=order)


def load_graph(spec: Text) -> Graph:
    """The graph that a workload's spec names."""
    return GraphSource(Spec.parse(os.fspath(spec))).graph()


def _measure(kind: Kind, workloads: Any, strategies: Any, options: dict[str, Any]) -> pd.DataFrame:
    suite_file, out, scheduler = (options.pop(key, None) for key in ("suite", "out", "scheduler"))
    progress = Progress(quiet=options.pop("quiet", False))
    with _specs(workloads) as workload_specs, _specs(strategies) as strategy_specs:
        suite = Suite.of({"workloads": workload_specs, "strategies": strategy_specs, **options}).over(suite_file)
        command = f"dropbench.{kind}({suite.workloads}, {suite.strategies})"
        plan = make_plan(kind, suite, command=command, distributed=scheduler is not None)
        measured = execute(plan, None if out is None else Path(out), progress, scheduler=scheduler)
    write_outputs(measured)
    return load(measured.folder)


@contextmanager
def _specs(given: Any) -> Iterator[list[str]]:
    """One item or several, as specs. A graph is saved for as long as the block lasts."""
    with tempfile.TemporaryDirectory(prefix="dropbench-graphs-") as folder:
        specs = []
        for number, item in enumerate([given] if isinstance(given, str | os.PathLike | Graph) else given, 1):
            if isinstance(item, Graph):
                save_graph(item, Path(folder, f"{number}.npz"))
                item = f"{folder}/{number}.npz:label=graph {number}"
            specs.append(os.fspath(item))
        yield specs
