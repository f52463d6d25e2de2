import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from runs import COMMAND, QUICK

from dropbench.kernels.toolchain import cache
from dropbench.results.history.folder import read_history

NIGHT = ["nightly", "--history", "h", *QUICK]
MINE = [*NIGHT, "-w", "list:n=16K", "-s", "mine.py:label=mine"]


def tonight():
    return [cell for case in read_history(Path("h")).nights[-1].cases for cell in case.cells]


def test_a_regression_is_confirmed_against_code_that_only_the_history_has(cli, pace, tmp_path):
    assert cli(*MINE, "--workers", "1").returncode == 0
    (cache.folder() / f"kept_{tonight()[0].reference.code}.zip").rename(tmp_path / "out of the cache")
    pace("slow")
    assert cli(*MINE, "--workers", "4").returncode == 1
    (step,) = tonight()
    night_table = pd.read_csv(tmp_path / "h/runs" / step.reference.run / "summary.csv")
    assert night_table.loc[1, ["ratio", "ratio_low", "elapsed_ns"]].tolist() == [step.ratio, step.low, step.elapsed_ns]
    assert pd.read_csv("h/history.csv")["ratio"][1] == step.ratio

    assert step.reference.run == read_history(Path("h")).nights[-1].run

    (tmp_path / f"h/code/{step.reference.code}.zip").write_text("cut off")
    assert cli(*MINE, "--workers", "1").returncode == 0
    assert (tonight()[0].verdict, "can no longer run" in tonight()[0].detail) == ("new reference", True)
    assert not list((tmp_path / "dropbench-runs").iterdir())


def test_programs_and_commands_have_nights_too(cli, tmp_path):
    (tmp_path / "suite.toml").write_text(
        '[[group]]\nworkloads = ["binary-trees:arg=4"]\nstrategies = ["dfs"]\n[[group]]\ncommands = ["true"]'
    )
    for verdict in ("new reference", "same code"):
        assert cli(*NIGHT, "suite.toml", "--workers", "1").returncode == 0
        assert [(cell.status, cell.verdict) for cell in tonight()] == [("ok", verdict), ("ok", "not judged")]


def test_a_night_that_is_interrupted_while_it_writes_the_site_is_finished_by_repeating_it(cli, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    command = [*NIGHT, "-w", "list:n=16K", "-s", "dfs", "--workers", "1", "--out", "tonight"]
    with monkeypatch.context() as patch:
        patch.setattr("dropbench.reports.history.site.write_site", interrupt)
        assert cli(*command).returncode == 130
    (tmp_path / "h/index.html").write_text("last night's")
    assert cli(*command).returncode == 0
    assert "<html" in (tmp_path / "h/index.html").read_text()
    assert "already a night" in cli(*command).stderr
    assert len(read_history(tmp_path / "h").nights) == 1


def test_two_writers_at_once_both_add_their_night_and_the_second_follows_the_first(tmp_path):
    command = [*COMMAND, *NIGHT, "-w", "list:n=16K", "-s", "dfs", "--workers", "1"]
    writers = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert pd.read_csv(tmp_path / "h/history.csv")["verdict"].tolist() == ["new reference", "same code"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("h/index.html", "mine", "would be replaced"),
        ("h/plan.json", "", "is a run, not a history"),
        ("h/nights/future.json", json.dumps({"format": 3}), "future.json has format 3"),
    ],
)
def test_a_folder_that_is_no_history_of_ours_is_refused_before_any_work(cli, tmp_path, name, content, cause):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(content)
    result = cli(*NIGHT, "-w", "list:n=1")
    assert (result.returncode, cause in result.stderr) == (2, True)
    assert (tmp_path / name).read_text() == content
    assert not (tmp_path / "dropbench-runs").exists()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflows_pass_actionlint():
    subprocess.run(["actionlint", *(Path(__file__).parents[3] / ".github/workflows").iterdir()], check=True)
