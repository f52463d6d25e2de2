"""A benchmarking harness for the cost of reference counting.

Names are imported on first use, since the command line and every worker pass through here.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dropbench.errors import CellError, InputError

if TYPE_CHECKING:
    from dropbench.harness.api import (
        compare,
        inspect,
        load,
        load_graph,
        profile,
        recommendation,
        run,
        samples,
        sweep,
        time,
    )
    from dropbench.workloads.graphs.graph import Graph
    from dropbench.workloads.graphs.readers.python_objects import graph_from_objects
    from dropbench.workloads.graphs.readers.saved import save_graph
else:
    # All other names are in harness.api.
    _HOMES = {
        "Graph": "workloads.graphs.graph",
        "graph_from_objects": "workloads.graphs.readers.python_objects",
        "save_graph": "workloads.graphs.readers.saved",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'dropbench' has no attribute {name!r}")
        return getattr(import_module(f"dropbench.{_HOMES.get(name, 'harness.api')}"), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "CellError",
    "Graph",
    "InputError",
    "compare",
    "graph_from_objects",
    "inspect",
    "load",
    "load_graph",
    "profile",
    "recommendation",
    "run",
    "samples",
    "save_graph",
    "sweep",
    "time",
]
