import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from runs import wait_until
from scripted_bench import scripted

from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.suite import Suite
from dropbench.harness.run.station import Process, Station
from dropbench.harness.run.workers.nursery import Nursery
from dropbench.harness.run.workers.supervisor import Supervisor, SurroundingsError
from dropbench.harness.run.workers.worker import Task, order_of


@pytest.fixture
def job(tmp_path):
    """The job that a station makes of scripted cells, with its environment."""

    def made(*scripts, allocator="flat", timeout_s=60, rounds=1, warm_up=False, turns=False, **settings):
        station = Station(make_plan("run", Suite.of({"workloads": "list:n=1", **settings}), command="test"), [0])
        task = Task(
            0, scripted(tmp_path, *scripts, timeout_s=timeout_s), tuple(range(len(scripts))), rounds, warm_up, turns
        )
        return station.job("time", Process(allocator, is_pinned=True), [task])

    return made


def results(job, environment):
    """By cell, its status, or else the values of its samples."""
    with closing(Nursery(environment)) as nursery:
        reports = sorted(Supervisor(job, nursery).reports(), key=lambda report: report.cell)
    return [report.failure[0] if report.failure else report.result.samples["value"] for report in reports]


@pytest.mark.parametrize("cells", [1, 2, 5])
def test_each_cell_takes_each_position_equally_often(cells):
    orders = np.array([order_of(range(cells), turn, 7) for turn in range(3 * cells)])
    assert all(np.bincount(position).tolist() == [3] * cells for position in orders.T)


def test_the_warm_up_round_is_left_out_of_the_samples(job):
    assert results(*job("once('first')", rounds=2, warm_up=True)) == [[False, False]]


def test_a_timing_worker_is_pinned_to_the_last_core_and_denied_huge_pages(job):
    found = results(*job("os.sched_getaffinity(0)", "libc.prctl(42, 0, 0, 0, 0)", allocator="malloc"))
    assert found == [[{max(os.sched_getaffinity(0))}], [1]]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_samples_from_a_worker_that_was_moved_off_its_core_are_taken_again(job):
    other = min(os.sched_getaffinity(0))
    assert results(*job(f"once('moved') and (os.sched_setaffinity(0, [{other}]) or True)")) == [[False]]


@pytest.mark.needs("mimalloc")
def test_a_worker_without_the_allocator_that_its_rows_name_stops_the_run(job):
    with pytest.raises(SurroundingsError, match="mimalloc"):
        results(*job("1", allocator="mimalloc"))


def test_a_worker_without_the_variables_that_its_rows_name_stops_the_run(job, monkeypatch):
    monkeypatch.setenv("MALLOC_ARENA_MAX", "4")
    made, environment = job("1")
    with pytest.raises(SurroundingsError, match="MALLOC_ARENA_MAX from 4 to 1"):
        results(made, environment | {"MALLOC_ARENA_MAX": "1"})


def test_the_users_settings_for_python_do_not_reach_a_worker(job, monkeypatch):
    monkeypatch.setenv("PYTHONMALLOC", "no such allocator")
    monkeypatch.setenv("PYTHONWARNINGS", "error")
    assert results(*job("__import__('warnings').warn('harmless')")) == [[None]]


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGUSR1", "SIGALRM", "SIGSTOP"])
def test_a_signal_from_outside_is_no_failure(job, tmp_path, name):
    script = f"once('sent') and os.kill(os.getpid(), signal.{name})"
    if name == "SIGSTOP":
        script = "once('sent') and os.system(f'kill -STOP {os.getpid()}; sleep 1; kill -CONT {os.getpid()}')"
    (found,) = results(*job(script, timeout_s=0.6))
    assert found[0] is False


@pytest.mark.parametrize("script", ["os.kill(os.getpid(), signal.SIGTERM)", "open('/dev/full', 'wb', 0).write(b'x')"])
def test_lasting_trouble_from_outside_stops_the_run_and_blames_no_cell(job, script):
    with pytest.raises(SurroundingsError, match="3 tries"):
        results(*job(script))


@pytest.mark.parametrize("turns", [False, True])
def test_what_a_cell_does_to_its_worker_is_its_status_and_costs_no_other(job, turns):
    scripts = ["1", "os.abort()", "time.sleep(60)", "os.kill(os.getpid(), signal.SIGKILL)", "os._exit(0)"]
    assert results(*job(*scripts, timeout_s=0.3 if turns else 1, turns=turns)) == [
        [1],
        "crash",
        "timeout",
        "out of memory",
        "error",
    ]


def test_a_frozen_run_tries_its_worker_again_and_does_not_count_the_pause(job, tmp_path):
    (tmp_path / "job").write_bytes(pickle.dumps(job("once('asleep') and time.sleep(0.7)", timeout_s=1)))
    supervise = (
        "import pickle; from dropbench.harness.run.workers.supervisor import Nursery, Supervisor;"
        "job, environment = pickle.load(open('job', 'rb'));"
        "(report,) = Supervisor(job, Nursery(environment)).reports(); print(report.result.samples['value'])"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-c", supervise], cwd=tmp_path, env=environment, stdout=subprocess.PIPE
    ) as run:
        wait_until((tmp_path / "asleep").exists)
        frozen = [run.pid, int((tmp_path / "asleep.pid").read_text())]
        for how in (signal.SIGSTOP, signal.SIGCONT):
            for pid in frozen:
                os.kill(pid, how)
            time.sleep(1.3 if how == signal.SIGSTOP else 0)
        assert run.stdout.read() == b"[False]\n"


def test_cells_that_take_turns_run_at_once_on_one_core(job, tmp_path):
    """Each waits for a sign from the other, so one after another they would time out."""
    wait = "[once('{}'), next(1 for _ in iter(int, 1) if os.path.exists('{}')), os.sched_getaffinity(0)][2]"
    scripts = wait.format("a", tmp_path / "b"), wait.format("b", tmp_path / "a")
    assert results(*job(*scripts, rounds=2, turns=True, timeout_s=5)) == [[{max(os.sched_getaffinity(0))}] * 2] * 2


def test_a_nursery_that_is_killed_is_started_again(job):
    assert results(*job("once('sent') and (os.kill(os.getppid(), signal.SIGKILL), time.sleep(60))")) == [[False]]
