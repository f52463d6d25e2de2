"""A benchmarking harness for the cost of reference counting.

Names are imported on first use, since the command line and every worker pass through here.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dropbench.errors import CellError, InputError

if TYPE_CHECKING:
    from dropbench.harness.api import inspect, load, load_graph, profile, run, samples, sweep, time
    from dropbench.workloads.graphs.graph import Graph
    from dropbench.workloads.graphs.readers.python_objects import graph_from_objects
    from dropbench.workloads.graphs.readers.saved import save_graph
else:
    _HOMES = {
        **dict.fromkeys(("inspect", "load", "load_graph", "profile", "run", "samples", "sweep", "time"), "harness.api"),
        "Graph": "workloads.graphs.graph",
        "graph_from_objects": "workloads.graphs.readers.python_objects",
        "save_graph": "workloads.graphs.readers.saved",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dropbench' has no attribute {name!r}")
        return getattr(import_module(f"dropbench.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "CellError",
    "Graph",
    "InputError",
    "graph_from_objects",
    "inspect",
    "load",
    "load_graph",
    "profile",
    "run",
    "samples",
    "save_graph",
    "sweep",
    "time",
]
