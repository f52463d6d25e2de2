"""The Python API. Its functions take what the commands of the same names take.

Their keywords are the keys of a suite file, with `suite`, `out`, `against`, `radar`, `scheduler` and `quiet`.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from dropbench.errors import InputError
from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.suite import Suite, command_line
from dropbench.harness.profile.profiling import take_profile
from dropbench.harness.regression.compare import compare_runs
from dropbench.harness.regression.pairing import against_revision
from dropbench.harness.run.inspection import inspect_workload
from dropbench.harness.run.launch import execute, new_folder, write_outputs
from dropbench.harness.run.progress import Progress
from dropbench.kernels.catalog.strategies import taken_once
from dropbench.results import summary
from dropbench.results.folder import read_run
from dropbench.results.radar import write_radar
from dropbench.results.records import Kind
from dropbench.results.sweep.capacity import advise, fresh_log_ratios
from dropbench.workloads.graphs.graph import Graph
from dropbench.workloads.graphs.readers.saved import save_graph
from dropbench.workloads.graphs.source import GraphSource
from dropbench.workloads.spec import Spec

GRAPHS = "graphs"

Text: TypeAlias = str | os.PathLike[str]
Workload: TypeAlias = Text | Graph


def time(commands: str | Sequence[str], strategies: Text | Sequence[Text] = (), **options: Any) -> pd.DataFrame:
    """Time commands against the first; or, with strategies, each command with each in place of Lean's loop."""
    if "suite" in options:
        raise InputError("time takes no suite; give the suite to run, which times its commands too")
    if not commands:
        raise InputError("there is no command to time; give one, or a list of them")
    return _measure("time", (), strategies, options | {"commands": commands})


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


def profile(
    command: str,
    *,
    allocator: str | None = None,
    prepare: str = "",
    input: Text | None = None,
    out: Text | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Run a Lean command twice, and give its profile.json, with the folder of its page and captures as `folder`."""
    input_, out = (None if path is None else Path(path) for path in (input, out))
    found, folder = take_profile(
        command, Progress(quiet=quiet), allocator=allocator, prepare=prepare, input_=input_, out=out
    )
    return found.model_dump(mode="json") | {"folder": folder}


def compare(before: Text, after: Text, *, out: Text | None = None, quiet: bool = False, **options: Any) -> pd.DataFrame:
    """Time the code of two stored runs afresh, side by side. Gives a row for each cell, with its verdict."""
    from dropbench.reports.comparison.two_runs import write_comparison  # It brings in matplotlib.

    given, chosen = Suite.of(options), None if out is None else Path(out)
    if given.given:
        raise InputError(f"compare times what the two runs did, so it takes no {next(iter(given.given))}")
    command = command_line(["compare", os.fspath(before), os.fspath(after)], given)
    timed = partial(execute, out=chosen, progress=Progress(quiet=quiet))
    with taken_once():
        comparison, folder = compare_runs(Path(before), Path(after), given.settings, command, chosen, timed)
    write_comparison(comparison, folder, command)
    table = comparison.table()
    table.attrs["folder"] = folder
    return table


def load(folder: Text) -> pd.DataFrame:
    """The summary of a stored run, finished or not."""
    table = summary.summarize(read_run(Path(folder)))
    table.attrs["folder"] = Path(folder)
    return table


def samples(folder: Text) -> pd.DataFrame:
    """A stored run's raw samples, one to a row."""
    return summary.samples(read_run(Path(folder)))


def recommendation(folder: Text) -> pd.DataFrame:
    """What a sweep of capacities advises, in a row for each strategy that was swept.

    `capacity` is the one that fresh workers confirmed, if any. `shortlist` has those that they tried.
    `helps` names the workloads on which some capacity beats the baseline. With none, no capacity is worth having.
    """
    run = read_run(Path(folder))
    if not (advices := advise(run)):
        raise InputError(f"{folder} is no sweep of capacities; make one with dropbench.sweep")
    rows = [
        {
            "strategy": advice.strategy,
            "capacity": advice.confirmed(fresh_log_ratios(run)),
            "shortlist": advice.shortlist,
            "helps": [curve.workload for curve in advice.helped],
        }
        for advice in advices
    ]
    return pd.DataFrame(rows).astype({"capacity": "Int64"})


def inspect(workload: Workload, strategy: Text = "dfs", *, order: bool = False) -> dict[str, Any]:
    """A workload's shape, and exactly what a strategy does to it."""
    with taken_once(), _saved_graphs() as graphs:
        (spec,) = _specs(workload, graphs)
        return inspect_workload(spec, os.fspath(strategy), order=order)


def load_graph(spec: Text) -> Graph:
    """The graph that a workload's spec names."""
    return GraphSource(Spec.parse(os.fspath(spec))).graph()


def _measure(kind: Kind, workloads: Any, strategies: Any, options: dict[str, Any]) -> pd.DataFrame:
    suite_file, out, radar = (options.pop(key, None) for key in ("suite", "out", "radar"))
    against, scheduler = options.pop("against", None), options.pop("scheduler", None)
    progress = Progress(quiet=options.pop("quiet", False))
    with taken_once(), _saved_graphs() as graphs:
        given = Suite.of({"workloads": _specs(workloads, graphs), "strategies": _specs(strategies, graphs), **options})
        command = command_line(
            [kind, *([] if suite_file is None else [os.fspath(suite_file)])],
            given,
            against=against,
            scheduler=scheduler,
        )
        plan = make_plan(kind, given.over(suite_file), command=command, distributed=scheduler is not None)
        if against:
            plan = against_revision(plan, against)
        if plan.note:
            progress.say(plan.note)
        folder = None if out is None else Path(out)
        if any(graphs.iterdir()):  # The run keeps them, so that its command can be run again.
            folder = folder or new_folder(plan.created)
            plan = plan.model_copy(update={"command": plan.command.replace(str(graphs), _quoted(folder / GRAPHS))})
        measured = execute(plan, folder, progress, scheduler=scheduler)
        if any(graphs.iterdir()):
            shutil.copytree(graphs, measured.folder / GRAPHS, dirs_exist_ok=True)
    write_outputs(measured)
    if radar:
        write_radar(measured, Path(radar))
    return load(measured.folder)


def _quoted(path: Path) -> str:
    """To stand inside a word that is in single quotes already, as a spec with a label is."""
    return str(path.absolute()).replace("'", "'\\''")


@contextmanager
def _saved_graphs() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="dropbench-graphs-") as folder:
        yield Path(folder)


def _specs(given: Any, graphs: Path) -> list[str]:
    """One item or several, as specs. A graph is saved in the folder."""
    specs = []
    for number, item in enumerate([given] if isinstance(given, str | os.PathLike | Graph) else given, 1):
        if isinstance(item, Graph):
            save_graph(item, graphs / f"{number}.npz")
            item = f"{graphs}/{number}.npz:label=graph {number}"
        specs.append(os.fspath(item))
    return specs
