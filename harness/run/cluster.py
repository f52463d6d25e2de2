"""`--scheduler`: spreading a run's cases over a dask.distributed cluster.

A task is a whole case, so every ratio is taken on one host. It takes that host's timing lock, and
times in fresh subprocesses like any local run, for an equal share of the run's time.
Its check and its workers name the host, and are stored together or not at all.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dropbench import locks
from dropbench.errors import InputError
from dropbench.harness.plan.provenance import TUNING_VARIABLES
from dropbench.harness.run.coordinator import Coordinator, cells_to_confirm, require_same, stages
from dropbench.harness.run.progress import Progress
from dropbench.harness.run.station import Station
from dropbench.kernels.catalog import kept
from dropbench.kernels.catalog.strategies import taken_once
from dropbench.kernels.toolchain.cache import variables
from dropbench.results.difference import check_difference
from dropbench.results.folder import Run, write_batch
from dropbench.results.records import Batch, Case, Plan

CONNECT_TIMEOUT_S = 10
WORKERS_TIMEOUT_S = 60

Code = dict[str, bytes]  # Files of kept code, by name.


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

    plan = run.plan.model_dump_json()
    for stage in stages(run):
        wanted = cells_to_confirm(run) if stage == "confirm" else {case: [] for case in range(len(run.plan.cases))}
        done = {case for worker in run.stage(stage) for case in worker.cases}
        futures = {
            client.submit(
                _measure_case, plan, case, cells, 1 / len(wanted), _kept_in(run.plan.cases[case]), pure=False
            ): case
            for case, cells in wanted.items()
            if case not in done
        }
        finished = distributed.as_completed(futures, loop=client.loop)
        for _ in progress.each(f"Timing on the cluster ({stage})", range(len(futures))):
            future = next(finished)
            case = futures[future]
            workload = run.plan.cases[case].workload
            try:
                batch_json, code = future.result()
            except distributed.KilledWorker:
                raise InputError(  # Dask counts a death against every task of the worker, even one that waits.
                    f"several dask workers died while they held {workload}; see their logs, and resume with --out"
                ) from None
            batch = Batch.model_validate_json(batch_json)
            _unpack(code)
            if case in run.checks:
                difference = check_difference(run.checks[case], batch.checks[0], same_host=False)
                require_same(run.folder, difference and f"{workload}: {difference}")
                batch = Batch(workers=batch.workers)
            write_batch(run.folder, f"{stage}-case-{case:04}", batch)
            run = run.with_batch(batch)
    return run


def _measure_case(plan_json: str, case: int, to_confirm: list[int], share: float, code: Code) -> tuple[str, Code]:
    """On a dask worker: the main stage of one case, or else the cells of it that are to be confirmed."""
    plan = Plan.model_validate_json(plan_json)
    with (
        locks.exclusive_timing(),
        taken_once(),
        _tuned_as(plan.host.variables),
        tempfile.TemporaryDirectory(prefix="dropbench-case-") as folder,
    ):
        _unpack(code)
        station = Station(plan, [case])
        if station.host.code_hash != plan.host.code_hash:
            name = station.host.name
            raise InputError(f"{name} has other kernel sources than the client; install the same dropbench")
        station.compile()
        coordinator = Coordinator(Run(Path(folder), plan, {}, []), station, Progress(quiet=True), lambda *_: None)
        with closing(station):
            coordinator.check(Path(folder, "scratch"))
            if to_confirm:
                coordinator.confirm({case: to_confirm}, share)
            else:
                coordinator.time(share)
    check = coordinator.run.checks[case]
    return Batch(checks=[check], workers=coordinator.run.workers).model_dump_json(), _packed(check.codes.values())


def _kept_in(case: Case) -> Code:
    return _packed(cell.kept for cell in case.cells if cell.kept)


def _packed(digests: Iterable[str]) -> Code:
    """Each host has a cache of its own. A night's references travel out, and the code that was timed travels back."""
    with tempfile.TemporaryDirectory(prefix="dropbench-code-") as folder:
        for digest in filter(kept.has, set(digests)):
            kept.save(digest, Path(folder))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def _unpack(code: Code) -> None:
    with tempfile.TemporaryDirectory(prefix="dropbench-code-") as folder:
        for name, content in code.items():
            Path(folder, Path(name).name).write_bytes(content)
            kept.restore(Path(name).stem, Path(folder))


@contextmanager
def _tuned_as(submitted: Mapping[str, str]) -> Iterator[None]:
    """Swap in the submitter's variables for Numba and the allocators. Dask's nanny sets one of glibc's itself."""

    def adopt(wanted: Mapping[str, str]) -> None:
        for name in variables(*TUNING_VARIABLES):
            del os.environ[name]
        os.environ.update(wanted)

    own = variables(*TUNING_VARIABLES)
    adopt(submitted)
    try:
        yield
    finally:
        adopt(own)
