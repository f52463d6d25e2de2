"""A workload's shape and a strategy's exact counts, from one checked run in a worker."""

import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.suite import Suite
from dropbench.harness.run.station import Station
from dropbench.kernels.catalog.strategies import taken_once


@taken_once()
def inspect_workload(
    workload: str, strategy: str = "dfs", *, order: bool = False, settings: Mapping[str, Any] = {}
) -> dict[str, Any]:
    suite = Suite.of({"workloads": workload, "strategies": strategy, **settings})
    plan = make_plan("run", suite, command="inspect")
    station = Station(plan, [0])
    station.compile()
    with tempfile.TemporaryDirectory(prefix="dropbench-heaps-") as scratch, closing(station):
        facts = station.subjects[0].inspect(Path(scratch), lambda prepared: station.inspect(0, prepared), order=order)
    return {"workload": plan.cases[0].workload, "strategy": plan.cases[0].cells[0].strategy, **facts}
