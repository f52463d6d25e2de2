import subprocess

import pandas as pd
import pytest
from runs import QUICK

RUN = ["run", "-w", "list:n=16K", "-s", "mine.py", *QUICK, "--workers", "4"]


@pytest.fixture
def git(tmp_path, pace):
    def run(*words):
        names = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.run(["git", *names, *words], cwd=tmp_path, check=True, capture_output=True).stdout

    (tmp_path / ".gitignore").write_text("run-*\n")
    run("init"), run("add", "."), run("commit", "-m", "Start")
    return run


def verdicts(folder):
    return pd.read_csv(folder / "summary.csv")[["strategy", "verdict"]].to_numpy().tolist()


def test_a_slower_helper_is_a_regression_and_the_working_tree_is_left_alone(cli, git, pace, tmp_path):
    pace("slow")
    before = git("status", "--porcelain"), git("diff"), git("worktree", "list")
    assert cli(*RUN, "--against", "HEAD", "--out", "run-1").returncode == 1
    assert verdicts(tmp_path / "run-1") == [["mine.py@HEAD", "baseline"], ["mine.py", "slower"]]
    assert (git("status", "--porcelain"), git("diff"), git("worktree", "list")) == before

    git("commit", "-am", "Slow down")
    moved = cli(*RUN, "--against", "HEAD", "--out", "run-1")
    assert (moved.returncode, "not comparable" in moved.stderr) == (2, True)


def test_a_comment_is_the_same_code_and_a_new_strategy_is_only_timed(cli, git, pace, tmp_path):
    pace("fast", "A remark.")
    (tmp_path / "new.py").write_text((tmp_path / "mine.py").read_text())
    ran = cli(*RUN, "-s", "new.py", "--against", "HEAD", "--out", "run-1")
    assert (ran.returncode, ran.stdout.startswith("No regression against HEAD")) == (0, True)
    assert "There is no earlier code for new.py" in ran.stdout
    assert verdicts(tmp_path / "run-1")[1:] == [["mine.py", "same code"], ["new.py", "baseline"]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-s", "mine.py", "--against", "nowhere"], "no revision 'nowhere'"),
        (["-s", "new.py", "--against", "HEAD"], "new.py did not exist"),
        (["-s", "mine.py", "--against", "HEAD", "--runner", "pyperf"], "needs verdicts"),
    ],
)
def test_what_cannot_be_compared_is_refused_by_name(cli, git, tmp_path, options, cause):
    (tmp_path / "new.py").write_text((tmp_path / "mine.py").read_text())
    result = cli("run", "-w", "list:n=1", *options)
    assert (result.returncode, cause in result.stderr) == (2, True)
    assert not (tmp_path / "dropbench-runs").exists()
