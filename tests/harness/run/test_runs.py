import errno
import json
import os
import shlex
import signal
import subprocess
import sys
import uuid
from contextlib import closing
from functools import partial

import pandas as pd
import psutil
import pytest
from invented_runs import invented
from runs import COMMAND, QUICK, QUICK_OPTIONS, all_gone, statuses, wait_until

import dropbench
from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.suite import Suite
from dropbench.harness.run.coordinator import Coordinator
from dropbench.harness.run.progress import Progress
from dropbench.harness.run.station import Station, rounds_for
from dropbench.harness.run.workers.supervisor import Supervisor
from dropbench.results.folder import Run, read_run
from dropbench.results.outcomes import Outcomes
from dropbench.results.records import Settings

CONTRACT = "workload strategy allocator measure passes status objects elapsed_ns ns_per_object ratio ratio_low"
FILES = "plan.json report.html samples suite.json summary.csv summary.md"
FAULTY = """
from dropbench.kernels.objects import *

def drop(root, fault):
    if fault == 1:
        store(8, 0)
    while fault == 2:
        store(root, load(root) + 1)
        prefetch(root)
"""


def pyperf(*arguments):
    return subprocess.run([sys.executable, "-m", "pyperf", *arguments], capture_output=True, text=True, check=True)


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.glob("samples/*.json")}


def test_a_run_writes_the_contracted_folder_and_is_never_overwritten(cli, tmp_path):
    arguments = ["run", "-w", "list:n=1", "-w", "mix:n=1K,label==1+1", *QUICK, "--out", "out"]
    result = cli(*arguments)
    assert result.returncode == 0
    assert "report.html" in result.stdout
    out = tmp_path / "out"
    assert {path.name for path in out.iterdir()} == set(FILES.split())
    table = pd.read_csv(out / "summary.csv")
    assert list(table)[:13] == [*CONTRACT.split(), "ratio_high", "verdict"]
    assert table["workload"].tolist() == ["list:n=1"] * 2 + ["'=1+1"] * 2
    assert table["objects"].tolist() == [1, 1, 1008, 1008]
    assert (table.loc[table["strategy"] == "dfs", ["ratio", "ratio_low", "ratio_high"]] == 1).all(axis=None)
    assert set(table.loc[table["strategy"] == "deque", "verdict"]) <= {"faster", "slower", "same", "unclear"}
    assert "Mean" in pyperf("stats", out / "suite.json").stdout
    assert "#" in pyperf("hist", out / "suite.json").stdout
    assert "list:n=1 | dfs" in pyperf("compare_to", "-v", out / "suite.json", out / "suite.json").stdout

    before = stored(out)
    assert cli(*arguments).returncode == 0
    doubled = cli(*[each.replace("n=1K", "n=2K") for each in arguments])
    assert doubled.returncode == 2
    assert "not comparable" in doubled.stderr
    assert "n of workload 2 was 1024, and is 2048" in doubled.stderr
    assert stored(out) == before

    (out / "report.html").unlink()
    assert cli("report", out).returncode == 0
    assert (out / "report.html").exists()


def test_a_folder_of_other_things_is_left_alone(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = cli("run", "-w", "list:n=1", *QUICK, "--out", ".")
    assert (result.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["notes.txt"])


def test_a_bad_file_leaves_nothing_and_a_changed_one_cannot_resume(cli, tmp_path):
    heap, arguments = tmp_path / "heap.csv", ["run", "-w", "heap.csv", "-s", "dfs", *QUICK, "--out", "out"]
    heap.write_text("from,to,what\n")
    assert cli(*arguments).returncode == 2
    assert not (tmp_path / "out").exists()
    heap.write_text("parent,child\na,b\n")
    assert cli(*arguments).returncode == 0
    heap.write_text("parent,child\na,b\na,c\n")
    assert "the fingerprint of its content was" in cli(*arguments).stderr


def test_each_failing_cell_gets_its_status_and_the_others_finish(cli, tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY)
    faults = {"idle": 0, "crashes": 1, "spins": 2}
    strategies = ["dfs", *(f"faulty.py:parameter={n},label={name}" for name, n in faults.items()), "recursive", "deque"]
    options = [word for strategy in strategies for word in ("-s", strategy)]
    result = cli("run", "-w", "list:n=400K", *options, *QUICK, "--instructions", "--timeout", "3", "--out", "out")
    assert result.returncode == 3
    table = pd.read_csv(tmp_path / "out" / "summary.csv")
    assert list(statuses(table).values()) == ["ok", "leak", "crash", "timeout", "stack overflow", "ok"]
    failed = table[table["status"] != "ok"]
    assert failed[["elapsed_ns", "ratio", "verdict"]].isna().all(axis=None)
    assert "spins" in result.stdout
    assert "stack overflow" in (tmp_path / "out" / "report.html").read_text()


def test_processes_and_heaps_do_not_grow_with_the_cells(tmp_path, monkeypatch):
    """Each fork of a worker leaves a line, and each heap that is built leaves a folder."""
    note = f"lambda: print(file=open({str(tmp_path / 'starts')!r}, 'a'), flush=True)"
    (tmp_path / "sitecustomize.py").write_text(f"import os; os.register_at_fork(after_in_child={note})")
    monkeypatch.syspath_prepend(tmp_path)
    table = {"workloads": "tree:n=16K", "strategies": "deque", "vary": {"seed": range(3), "capacity": range(1, 21)}}
    plan = make_plan("run", Suite.of(table | {"workers": 3, "budget": 0.001, "instructions": False}), command="test")
    station = Station(plan, range(3))
    station.compile()
    coordinator = Coordinator(Run(tmp_path, plan, {}, []), station, Progress(quiet=True), lambda *_: None)
    with closing(station):
        outcomes = Outcomes(coordinator.measure(tmp_path / "heaps")).all
    assert (len(outcomes), {each.status for each in outcomes}) == (60, {"ok"})
    assert (tmp_path / "starts").read_text().count("\n") in (3, 1 + 3)  # The checks may be in the cache.
    assert len(list((tmp_path / "heaps").iterdir())) == 3


def test_the_budget_counts_the_restore():
    check = invented({"tree": {"dfs": 1, "deque": 1}}).checks[0]
    slow_restore = check.model_copy(update={"sample_s": {0: 0.01, 1: 0.01}, "timed_s": {0: 1e-6, 1: 1e-6}})
    rounds, warm_up = rounds_for([0, 1], slow_restore, Settings(workers=10))
    assert warm_up
    assert 1 < 10 * (rounds + 1) * 0.01 <= 1.5


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_leaves_no_worker_and_resumes_without_duplicates(cli, tmp_path, how):
    arguments = ["run", "-w", "tree:n=32K", *QUICK, "--workers", "5", "--budget", "0.5"]
    with subprocess.Popen(
        [*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as process:
        (first,) = wait_until(lambda: list(tmp_path.glob("dropbench-runs/*/samples/main-0000.json")))
        workers = wait_until(lambda: psutil.Process(process.pid).children(recursive=True))
        process.send_signal(how)
        said = process.communicate()[1]
    wait_until(lambda: all_gone(workers), 5)
    out = first.parent.parent
    kept = stored(out)
    assert 2 <= len(kept) < 6
    resume = [*arguments, "--out", os.path.relpath(out)]
    if how == signal.SIGTERM:
        assert process.returncode == 128 + how
        assert not (out / ".heaps").exists()
        assert not list(tmp_path.glob("dropbench-worker-*"))
        assert f"To resume: dropbench {shlex.join(resume)}" in said
    assert cli(*resume).returncode == 0
    assert kept.items() <= stored(out).items()
    assert [worker.index for worker in read_run(out).workers] == list(range(5))
    assert not (out / ".heaps").exists()


def test_a_full_disk_keeps_the_finished_workers(cli, tmp_path, monkeypatch):
    arguments, sync = ["run", "-w", "tree:n=16K", *QUICK, "--out", "out"], os.fsync

    def fill_up(descriptor):
        if (tmp_path / "out" / "samples" / "main-0000.json").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        result = cli(*arguments)
    assert result.returncode == 2
    assert "To resume" in result.stderr
    assert "No space left" in result.stderr
    assert sorted(path.name for path in (tmp_path / "out" / "samples").iterdir()) == [
        "checks-0000.json",
        "main-0000.json",
    ]
    assert cli(*arguments).returncode == 0
    assert len(read_run(tmp_path / "out").workers) == 3


def test_a_run_that_is_stopped_while_it_checks_keeps_each_finished_case(tmp_path):
    """The label is new, so that no check is in the cache."""
    table = {"workloads": [f"list:n={n}K,label={uuid.uuid4()}" for n in (16, 17)], "strategies": "dfs"}
    plan, kept = make_plan("run", Suite.of(table), command="test"), {}

    def keep_one(name, batch):
        kept[name] = batch
        raise KeyboardInterrupt

    with closing(Station(plan, [0, 1])) as station, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        station.compile()
        Coordinator(Run(tmp_path, plan, {}, []), station, Progress(quiet=True), keep_one).measure(tmp_path / "heaps")
    assert [(name, batch.checks[0].counts[0]["objects"]) for name, batch in kept.items()] == [("checks-0000", 16384)]


@pytest.mark.needs("valgrind")
def test_a_run_that_is_stopped_while_it_counts_keeps_each_finished_count(tmp_path, monkeypatch):
    """The seeds are new, so that no count is in the cache."""
    workloads = [f"dag:n=16K,seed={uuid.uuid4().int % 10**9}" for _ in range(2)]
    plan, asked = make_plan("run", Suite.of({"workloads": workloads, "strategies": "dfs"}), command="test"), []

    class StoppedAfterOne(Supervisor):
        def __init__(self, job, nursery):
            super().__init__(job, nursery)
            asked.append([task.case for task in job.tasks])

        def reports(self):
            with closing(super().reports()) as reports:
                yield next(reports)
            raise KeyboardInterrupt

    monkeypatch.setattr("dropbench.harness.run.workers.callgrind.Supervisor", StoppedAfterOne)
    with closing(Station(plan, [0, 1])) as station:
        station.compile()
        coordinator = Coordinator(Run(tmp_path, plan, {}, []), station, Progress(quiet=True), lambda *_: None)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                coordinator.check(tmp_path / "heaps")
    assert asked == [[0, 1], [1]]


def test_resuming_measures_what_was_damaged_and_refuses_other_surroundings(tmp_path, monkeypatch):
    monkeypatch.setattr("dropbench.reports.pages.write_report", lambda run: run.folder)
    resume = partial(dropbench.run, "list:n=16K", out=tmp_path, **QUICK_OPTIONS)
    resume()
    whole = stored(tmp_path)["main-0000.json"]
    for name in ("checks-0000.json", "main-0001.json"):
        (tmp_path / "samples" / name).write_bytes(whole[:100])
    assert resume()["workers"].tolist() == [3, 3]
    assert (read_run(tmp_path).damaged, stored(tmp_path)["main-0000.json"]) == ([], whole)

    check = tmp_path / "samples/checks-0000.json"
    check.write_text(check.read_text().replace('"versions":{', '"versions":{"mimalloc":"1.0",'))
    with pytest.raises(dropbench.InputError, match=r"mimalloc was 1\.0"):
        resume()
    monkeypatch.setenv("LEAN_CC", "clang")
    with pytest.raises(dropbench.InputError, match="LEAN_CC was unset"):
        resume()


@pytest.mark.parametrize(
    ("allocator", "most_unequal"),
    [("flat", 1e9), ("flat", 0.5), ("malloc", 1e9), pytest.param("mimalloc", 1e9, marks=pytest.mark.needs("mimalloc"))],
)
def test_a_large_heap_takes_turns_if_it_may_and_its_cells_are_close(tmp_path, monkeypatch, allocator, most_unequal):
    monkeypatch.setattr("dropbench.reports.pages.write_report", lambda run: run.folder)
    monkeypatch.setattr("dropbench.harness.run.station.TURNS_BYTES", 1 << 18)
    monkeypatch.setattr("dropbench.harness.run.station.MOST_UNEQUAL", most_unequal)
    monkeypatch.setattr("dropbench.harness.run.station.LONG_SAMPLE_S", 0)
    for turns in (True, False):
        options = QUICK_OPTIONS | {"workers": 1, "allocator": allocator, "turns": turns, "out": tmp_path / str(turns)}
        assert set(dropbench.run("tree:n=16K", **options)["status"]) == {"ok"}
        assert read_run(options["out"]).checks[0].takes_turns == (turns and most_unequal > 1)


def test_beside_a_far_faster_cell_the_close_ones_take_turns_apart(tmp_path, monkeypatch):
    monkeypatch.setattr("dropbench.harness.run.station.TURNS_BYTES", 1 << 18)
    table = {"workloads": "tree:n=16K", "strategies": ["dfs", "adaptive", "deque"], "instructions": False}
    station, tasks = Station(make_plan("run", Suite.of(table), command="test"), [0]), []
    station.compile()
    check = station.prepare(0, tmp_path)
    timed_s = {0: 0.1, 1: 0.02, 2: 0.11}
    check = station._finished(check.model_copy(update={"timed_s": timed_s, "sample_s": timed_s}), 0)
    assert (check.takes_turns, check.close_cells) == (False, [0, 2])
    monkeypatch.setattr(station, "_supervisors", lambda _, own, *__: tasks.extend(own) or [])
    for cells in ([0, 1], [0, 2]):
        station.time({0: cells}, {0: check}, 0, "main")
    assert [task.takes_turns for task in tasks] == [False, True]


def test_the_stock_runner_gives_times_and_no_verdict(tmp_path):
    table = dropbench.run(
        "list:n=128K,placement=shuffled", runner="pyperf", out=tmp_path, **QUICK_OPTIONS | {"workers": 2}
    )
    assert table["workers"].tolist() == [2, 2]
    assert table["verdict"].tolist() == ["baseline", ""]
    assert (table["ns_per_object"] > 0).all()
    assert "Mean" in pyperf("stats", tmp_path / "suite.json").stdout


def test_the_api_measures_a_live_graph_by_churn_on_a_cold_cache(tmp_path):
    graph = dropbench.graph_from_objects([[str(n)] for n in range(100, 200)], isolated=True)
    table = dropbench.run(graph, measure=["drop", "churn"], cache="cold", out=tmp_path, **QUICK_OPTIONS)
    assert table["objects"].tolist() == [201] * 4
    assert table["walk_ns"].notna().tolist() == [False, False, True, True]
    pd.testing.assert_frame_equal(table, dropbench.load(table.attrs["folder"]))


def test_inspect_gives_the_order_in_the_files_own_ids(cli, tmp_path):
    (tmp_path / "heap.csv").write_text("parent,child\ntop,007\ntop,NA\n007,x\nNA,y\nloop,loop\n")
    facts = json.loads(cli("inspect", "heap.csv", "-s", "deque", "--order", "--json").stdout)
    assert facts["order"] == ["top", "007", "NA", "x", "y"]
    assert [facts[key] for key in ("objects", "edges", "roots", "freed", "survivors", "leaked")] == [6, 5, 1, 5, 1, 1]


def test_inspect_reports_a_graph_that_is_only_a_cycle(cli, tmp_path):
    (tmp_path / "heap.csv").write_text("parent,child\na,b\nb,a\n")
    assert json.loads(cli("inspect", "heap.csv", "--json").stdout)["leaked"] == 2


def test_list_names_every_strategy(cli):
    from dropbench.kernels.catalog.strategies import STRATEGIES

    assert set(STRATEGIES) <= set(cli("list").stdout.split())


@pytest.mark.needs("valgrind")
def test_dfs_tail_saves_instructions_on_a_tree(tmp_path):
    table = dropbench.run("tree:n=16K", ["dfs", "dfs-tail"], out=tmp_path, **QUICK_OPTIONS | {"instructions": True})
    dfs, tail = table["instructions_per_object"]
    assert 20 < tail < dfs < 80
