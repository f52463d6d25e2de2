import json
import shutil

import pytest
from invented_runs import invented
from runs import QUICK

import dropbench

RUN = ["run", "-w", "list:n=16K", "-s", "dfs", "-s", "mine.py", *QUICK, "--workers", "1"]


def edit_plan(folder, **changes):
    plan = json.loads((folder / "plan.json").read_text())
    plan["cases"][0] |= changes
    (folder / "plan.json").write_text(json.dumps(plan))


def test_two_builds_are_timed_afresh_from_the_cache_alone(cli, pace, tmp_path, monkeypatch):
    cli(*RUN, "--out", "before"), pace("slow"), cli(*RUN, "--out", "after")
    (tmp_path / "mine.py").write_text("open('was run', 'w')")
    assert cli("compare", "before", "after", "--workers", "4", "--budget", "0.05", "--out", "fresh").returncode == 1
    assert dropbench.load("fresh")["verdict"].tolist() == ["baseline", "slower"]
    assert (tmp_path / "fresh/summary.md").exists()
    assert not (tmp_path / "was run").exists()

    for name in ("before", "after"):
        edit_plan(shutil.copytree(tmp_path / name, tmp_path / f"{name} too"), allocator="mimalloc:library=theirs.so")
    assert "a library that only the run names" in dropbench.compare("before too", "after too")["detail"][1]

    monkeypatch.setenv("DROPBENCH_CACHE", str(tmp_path / "empty"))
    table = dropbench.compare("before", "after")
    assert table["verdict"].tolist() == ["same code", "no verdict"]
    assert table[["before_ns", "after_ns"]].notna().all(axis=None)
    assert "--against" in table["detail"][1]


@pytest.mark.parametrize(
    ("times", "options", "status", "text"),
    [
        ({"tree": {"dfs": 1, "deque": 1}}, {}, 0, "same code"),
        ({"tree": {"dfs": 1, "deque": 0.5}}, {}, 2, "no verdict"),
        ({"tree": {"dfs": 1, "mine": "crash"}}, {}, 3, "crash"),
        ({"tree": {"dfs": 1}}, {"definition": {"n": "2000"}}, 2, "not comparable: on tree, n was unset, and is 2000"),
        ({"list": {"dfs": 1}}, {}, 2, "not comparable"),
    ],
)
def test_no_guard_passes_in_silence(cli, tmp_path, times, options, status, text):
    invented({"tree": {"dfs": 1, "deque": 1}}, folder=tmp_path / "a")
    invented(times, folder=tmp_path / "b", **options)
    result = cli("compare", "a", "b")
    assert result.returncode == status
    assert text in result.stdout + result.stderr


def test_a_stored_command_is_never_run_again(cli, tmp_path):
    for name, time in (("a", 1), ("b", 2)):
        invented({"touch was-run": {"lean": time}}, folder=tmp_path / name, measure="command")
        edit_plan(tmp_path / name, setup={"folder": str(tmp_path)})
    assert "never run again" in dropbench.compare("a", "b")["detail"][0]
    assert not (tmp_path / "was-run").exists()


def test_the_page_replaces_nothing_of_a_runs(cli, tmp_path):
    invented({"tree": {"dfs": 1}}, folder=tmp_path / "a")
    assert "is not empty" in cli("compare", "a", "a", "--out", "a").stderr
