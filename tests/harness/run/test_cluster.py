import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
from distributed import Client, LocalCluster
from runs import QUICK_OPTIONS, all_gone, wait_until

import dropbench
from dropbench.results.folder import read_run


def timing_processes(pids):
    """By dask worker, the fresh processes that it has started to check or time."""
    found = {}
    for pid in pids:
        try:
            if own := [each for each in psutil.Process(pid).children() if "nursery" in str(each.cmdline())]:
                found[pid] = own
        except psutil.NoSuchProcess:
            continue
    return found


def test_a_sweep_survives_a_dask_worker_killed_midway_and_keeps_the_submitters_variables(tmp_path, monkeypatch):
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, ThreadPoolExecutor(1) as pool:
        del os.environ["MALLOC_TRIM_THRESHOLD_"]  # The nannies have it, and set it here too.
        monkeypatch.setenv("MALLOC_ARENA_MAX", "4")
        pids = list(client.run(os.getpid).values())
        options = QUICK_OPTIONS | {"vary": {"capacity": "1,8"}, "out": tmp_path, "scheduler": cluster.scheduler_address}
        sweep = pool.submit(dropbench.sweep, ["tree:n=16K", "list:n=16K", "wide:n=16K"], **options)
        wait_until(lambda: sweep.done() or list(tmp_path.glob("samples/*.json")))
        ((victim, orphans),) = wait_until(lambda: timing_processes(pids)).items()  # One at a time on a host.
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: all_gone(orphans), 5)
        table = sweep.result(120)
    assert (set(table["status"]), set(table["workers"])) == ({"ok"}, {3})
    assert set(table["host"]) == {read_run(tmp_path).plan.host.name}
    assert all(worker.host.variables == {"MALLOC_ARENA_MAX": "4"} for worker in read_run(tmp_path).workers)


def test_a_scheduler_that_is_not_there_is_named(cli, monkeypatch, tmp_path):
    import socket

    monkeypatch.setattr("dropbench.harness.run.cluster.CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        result = cli("sweep", "--scheduler", f"127.0.0.1:{unlistening.getsockname()[1]}")
    assert result.returncode == 2
    assert "cannot reach a dask scheduler" in result.stderr
    assert not list(tmp_path.iterdir())
