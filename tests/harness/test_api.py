import shlex
import shutil

import pytest
from invented_runs import capacity_sweep
from runs import QUICK_OPTIONS

import dropbench
from dropbench.harness.plan.suite import Suite, command_line
from dropbench.results.folder import read_run
from dropbench.results.two_runs import NO_VERDICT


def test_every_name_of_the_api_is_listed_and_there():
    assert {"time", "run", "sweep", "profile", "compare", "samples", "recommendation"} <= set(dir(dropbench))
    assert all(callable(getattr(dropbench, name)) for name in dir(dropbench))


def test_time_gives_the_summary_and_samples_the_rounds_behind_it(tmp_path):
    table = dropbench.time(["true", "sleep 0.1"], workers=3, out=tmp_path, quiet=True)
    assert table["verdict"].tolist() == ["baseline", "slower"]
    samples = dropbench.samples(table.attrs["folder"])
    assert samples.groupby("strategy")["elapsed_ns"].count().to_dict() == {"true": 3, "sleep 0.1": 3}
    assert read_run(tmp_path).plan.command == "dropbench time true 'sleep 0.1' --workers 3"


@pytest.mark.parametrize(
    ("kind", "keywords"),
    [
        ("sweep", {"workloads": "tree:n=8", "vary": {"capacity": "1,4"}, "noise_band": "5%", "instructions": False}),
        ("run", {"workloads": ["hash-map", "scratch"], "passes": "sink,ground", "budget": 2, "huge_pages": True}),
        ("time", {"commands": ["echo 'a'", "b"], "prepare": "c d", "copy_project": True, "turns": False}),
    ],
)
def test_the_recorded_command_asks_for_what_the_keywords_did(cli, monkeypatch, kind, keywords):
    asked = []

    def make_plan(_kind, suite, **_):
        asked.append(suite)
        raise dropbench.InputError

    monkeypatch.setattr("dropbench.harness.plan.planning.make_plan", make_plan)
    cli(*shlex.split(command_line([kind], Suite.of(keywords)))[1:])
    assert asked == [Suite.of(keywords)]


def test_the_command_of_a_run_on_a_graph_in_memory_measures_it_afresh(cli, tmp_path):
    graph = dropbench.load_graph("tree:n=16K")
    folder = dropbench.run(graph, "dfs", out=tmp_path / "it's", **QUICK_OPTIONS | {"workers": 1}).attrs["folder"]
    assert cli(*shlex.split(read_run(folder).plan.command)[1:]).returncode == 0
    (again,) = (tmp_path / "dropbench-runs").iterdir()
    assert read_run(again).checks[0].fingerprint == read_run(folder).checks[0].fingerprint


def test_a_sweeps_recommendation_names_the_workloads_that_a_capacity_helps(monkeypatch):
    run = capacity_sweep({"helped": [1, 1, 0.8, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5], "unhelped": [1.1] * 11})
    monkeypatch.setattr("dropbench.harness.api.read_run", lambda _: run)
    (row,) = dropbench.recommendation("anywhere").itertuples()
    assert (row.strategy, row.shortlist[0], row.helps) == ("deque", 8, ["helped"])


def test_compare_gives_no_verdict_on_stored_commands_and_never_runs_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dropbench.time("echo >> runs; sleep 0.2", workers=1, out="a", quiet=True)
    runs = (tmp_path / "runs").read_text()
    table = dropbench.compare("a", shutil.copytree("a", "b"), quiet=True)
    assert table["verdict"].tolist() == [NO_VERDICT]
    assert (table.attrs["folder"] / "summary.md").exists()
    assert (tmp_path / "runs").read_text() == runs
