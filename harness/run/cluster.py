"""`--scheduler`: spreading a run's cases over a dask.distributed cluster.

A task is a whole case, so every ratio is taken on one host. It takes that host's timing lock, and
times in fresh subprocesses like any local run. Its check and its workers name the host, and are
stored together or not at all.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dropbench.errors import InputError
from dropbench.harness.run import coordinator
from dropbench.harness.run.progress import Progress
from dropbench.harness.run.station import Station
from dropbench.results.folder import Run
from dropbench.results.records import Batch, Plan, Stage

CONNECT_TIMEOUT_S = 10
WORKERS_TIMEOUT_S = 60


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise InputError('--scheduler needs dask; install dropbench with its extra: pip install ".[dask]"') from None
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a dask scheduler at {address!r}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKERS_TIMEOUT_S)
        except TimeoutError:
            raise InputError(f"the scheduler at {address} has no workers; start some with `dask worker`") from None
        yield client


def measure_on(client: Any, run: Run, progress: Progress) -> Run:
    """Do the cases that the run still lacks. If a dask worker dies, dask gives its case to another."""
    import distributed

    for stage in coordinator.stages(run):
        done = {case for worker in run.stage(stage) for case in worker.cases}
        plan = run.plan.model_dump_json()
        futures = {
            client.submit(_measure_case, plan, case, list(cells), stage, pure=False): case
            for case, cells in coordinator.cells_to_time(run, stage).items()
            if case not in done
        }
        finished = distributed.as_completed(futures, loop=client.loop)
        for _ in progress.each(f"Timing on the cluster ({stage})", range(len(futures))):
            future = next(finished)
            case = futures[future]
            try:
                batch = Batch.model_validate_json(future.result())
            except distributed.KilledWorker:
                workload = run.plan.cases[case].workload
                raise InputError(  # Dask counts a death against every task of the worker, even one that waits.
                    f"several dask workers died while they held {workload}; see their logs, and resume with --out"
                ) from None
            if case in run.checks:
                coordinator.require_unchanged(run, case, batch.checks[0].fingerprint, batch.checks[0].code_hash)
                batch = Batch(workers=batch.workers)
            run = coordinator.keep(run, f"{stage}-case-{case:04}", batch)
    return run


def _measure_case(plan_json: str, case: int, cells: Sequence[int], stage: Stage) -> str:
    """On a dask worker."""
    plan = Plan.model_validate_json(plan_json)
    with coordinator.exclusive_timing(), tempfile.TemporaryDirectory(prefix="dropbench-heaps-") as scratch:
        station = Station(plan, [case])
        if station.host.code_hash != plan.host.code_hash:
            raise InputError(
                f"{station.host.name} has other kernel sources than the client; install the same dropbench"
            )
        station.compile()
        station.prepare(case, Path(scratch))
        (check,) = station.check([case])
        sound = [cell for cell in cells if cell in check.counts]
        tasks = station.tasks({case: sound} if sound else {}, {case: check})
        workers = list(station.time(tasks, range(plan.settings.workers or 10), stage))
    return Batch(checks=[check], workers=workers).model_dump_json()
