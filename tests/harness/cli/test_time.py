import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from runs import COMMAND, all_gone, statuses, wait_until

from dropbench.results.folder import read_run

FEW = ["--workers", "3", "--out", "out"]


def spin(seconds):
    return f"{sys.executable} -Sc 'import time; any(iter(lambda: time.process_time() > {seconds}, True))'"


def outcome():
    run = read_run(Path("out"))
    return pd.read_csv("out/summary.csv"), run.checks[0].command


def test_commands_are_compared_with_the_first_by_turns(cli):
    """Each spins until its own CPU clock reads a value, so their ratio does not depend on the machine."""
    commands = [spin(0.08), spin(0.16), "echo the cause; false"]
    result = cli("time", *commands, *FEW, "--radar", "radar")
    table, facts = outcome()
    assert result.returncode == 3
    assert statuses(table) == dict(zip(commands, ["ok", "ok", "error"], strict=True))
    assert (facts.turns, facts.clock) == (True, "cpu")
    assert table["ratio"][1] == pytest.approx(2, abs=0.25)
    assert table[["cpu_ns", "wall_ns", "peak_rss_bytes"]][:2].gt(1e6).all(axis=None)
    assert "the cause" in table["detail"][2]
    assert Path("out/output/0-2-stdout.txt").read_text() == "the cause\n"
    assert Path("out/summary.md").exists()
    assert read_run(Path("out")).plan.command == shlex.join(
        ["dropbench", "time", *commands, "--workers", "3", "--radar", "radar"]
    )
    radar = {line["metric"]: line for line in map(json.loads, Path("radar").read_text().splitlines())}
    metric = f"{commands[1].lstrip('/')}//task-clock"
    assert radar[metric] == {"metric": metric, "value": pytest.approx(table["cpu_ns"][1] / 1e9), "unit": "s"}
    assert {name.split("//")[1] for name in radar} >= {"wall-clock", "maxrss"}


def test_a_command_that_writes_never_overlaps_itself_and_every_run_is_prepared_and_fed(cli, tmp_path):
    (tmp_path / "input").write_text("fed\n")
    command = "mkdir lock && rm ready && cat >> log && sleep 0.1 && rmdir lock"
    assert cli("time", command, command, "--input", "input", "--prepare", "touch ready", *FEW).returncode == 0
    table, facts = outcome()
    assert (facts.turns, facts.clock, table["strategy"][1]) == (False, "wall", f"{command} #2")
    assert table["elapsed_ns"].min() > 1e8
    assert (tmp_path / "log").read_text() == "fed\n" * (2 + 3 * 2 * facts.repeats)


def test_arms_with_copies_of_the_project_take_turns_and_leave_it_alone(cli, tmp_path):
    (tmp_path / "source").touch()
    build = f"mkdir build && cp source build && mktemp && {spin(0.08)}"
    assert cli("time", build, build, "--copy-project", "--prepare", "rm -rf build", *FEW).returncode == 0
    assert outcome()[1].turns
    assert {path.name for path in tmp_path.iterdir()} == {"source", "out"}


def test_a_suites_commands_run_beside_it_and_resume_unless_their_files_change(cli, tmp_path):
    (tmp_path / "sub").mkdir()
    for name, text in {"a": "1", "b": "2", "suite.toml": 'commands = ["cat a", "cmp - b"]\ninput = "b"'}.items():
        (tmp_path / "sub" / name).write_text(text)
    assert cli("run", "sub/suite.toml", *FEW).returncode == 0
    last = sorted(Path("out/samples").glob("main-*"))[-1]
    last.unlink()
    (tmp_path / "sub/a").write_text("changed")
    assert "not comparable" in cli("run", "sub/suite.toml", *FEW).stderr
    (tmp_path / "sub/a").write_text("1")
    assert cli("run", "sub/suite.toml", *FEW).returncode == 0
    assert outcome()[0]["workers"].tolist() == [3, 3]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_while_timing_leaves_no_process(tmp_path, number):
    """The command ends at once in its untimed run, and lingers in the first timed one."""
    command = "if [ -e seen ]; then sh -c 'echo $$ > pid; exec sleep 60'; fi; touch seen"
    arguments = [*COMMAND, "time", command, "--out", "out"]
    with subprocess.Popen(arguments, cwd=tmp_path, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        wait_until(lambda: (tmp_path / "pid").exists())
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        said = process.stderr.read().decode()
    wait_until(lambda: all_gone(family), seconds=10)
    if number == signal.SIGTERM:
        assert (process.returncode, "To resume: dropbench time" in said) == (128 + number, True)
        assert not [*(tmp_path / "out").glob(".*"), *Path(os.environ["TMPDIR"]).glob("dropbench-worker-*")]


PROGRAM = """
def main : IO Unit := do
  let line ← (← IO.getStdin).getLine
  let seen ← IO.FS.Handle.mk "seen" .append
  for row in (← IO.FS.readFile "/proc/self/status").splitOn "\\n" do
    if row.startsWith "Cpus_allowed_list" then seen.putStrLn s!"{row} {line}"
"""


@pytest.mark.needs("lean")
def test_a_lean_program_is_pinned_and_fed_and_a_loop_that_leaks_gets_no_time(cli, tmp_path):
    (tmp_path / "p.lean").write_text(PROGRAM, encoding="utf-8")
    (tmp_path / "input").write_text("fed")
    (tmp_path / "nothing.py").write_text("def drop(root, parameter):\n    return\n")
    result = cli("lean", "p.lean", "-s", "dfs", "-s", "nothing.py", "-a", "malloc", "--input", "input", *FEW)
    table, facts = outcome()
    assert result.returncode == 3
    assert statuses(table) == {"lean": "ok", "dfs": "ok", "nothing.py": "leak"}
    assert table["elapsed_ns"].isna().tolist() == [False, False, True]
    timed = (tmp_path / "seen").read_text().splitlines()[-3 * 2 * facts.repeats :]
    assert set(timed) == {f"Cpus_allowed_list:\t{max(os.sched_getaffinity(0))} fed"}


@pytest.mark.needs("lean")
def test_a_loop_goes_into_lean_itself_and_fails_where_no_lean_runs(cli, tmp_path):
    (tmp_path / "A.lean").write_text("#eval (List.range 1000).length")
    assert cli("time", "lean -j1 A.lean", "true", "-s", "dfs", "--workers", "1", "--out", "out").returncode == 3
    table, facts = outcome()
    assert table["status"].tolist() == ["ok", "ok", "not called", "not called"]
    assert (facts.compared, facts.endings[1]) == (["stdout", "stderr"], "1000")
    assert json.loads(Path("out/plan.json").read_bytes())["cases"][0]["allocator"] == "own"


@pytest.mark.needs("mimalloc")
def test_an_allocator_goes_into_every_command_or_fails_one_that_cannot_take_it(cli):
    commands = ["MIMALLOC_VERBOSE=1 /bin/true", ": the shell needs no new process"]
    assert cli("time", *commands, "-a", "mimalloc", "--workers", "1", "--out", "out").returncode == 3
    table, facts = outcome()
    assert (table["status"].tolist(), "mimalloc" in facts.endings[0]) == (["ok", "not called"], True)
