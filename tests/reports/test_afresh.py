"""The command on each kind of page, run as a reader would paste it."""

import pytest
from runs import QUICK, command_on

HEAP = ["-w", "list:n=1K,label=it's <a> list"]


def samples_in(folder):
    return sorted(path.read_text() for path in folder.glob("samples/*.json"))


@pytest.mark.parametrize(
    "arguments",
    [["run", *HEAP, "-s", "dfs"], ["sweep", *HEAP, "--capacity", "2,4"], ["time", "true", "true 'a b'"]],
    ids=lambda arguments: arguments[0],
)
def test_a_runs_own_command_measures_afresh(cli, tmp_path, arguments):
    assert cli(*arguments, "--out", "first", *QUICK, "--workers", "1").returncode == 0
    first = samples_in(tmp_path / "first")
    assert cli(*command_on(tmp_path / "first/report.html")).returncode == 0
    (fresh,) = (tmp_path / "dropbench-runs").iterdir()
    assert samples_in(tmp_path / "first") == first
    assert samples_in(fresh) not in ([], first)
    assert command_on(fresh / "report.html") == command_on(tmp_path / "first/report.html")


def test_a_historys_own_command_adds_a_night_and_a_comparisons_compares_again(cli, tmp_path):
    assert (
        cli("nightly", "--history", "h", *HEAP, "-s", "dfs", "--out", "first", *QUICK, "--workers", "1").returncode == 0
    )
    assert cli(*command_on(tmp_path / "h/index.html")).returncode == 0
    nights = sorted((tmp_path / "h/runs").iterdir())
    assert [command_on(night / "report.html") for night in nights] == [command_on(tmp_path / "h/index.html")] * 2

    assert cli("compare", *nights, "--out", "compared").returncode == 0
    assert cli(*command_on(tmp_path / "compared/report.html")).returncode == 0
    assert len(list(tmp_path.glob("dropbench-runs/*/report.html"))) == 1
