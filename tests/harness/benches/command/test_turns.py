import itertools
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from runs import all_gone, wait_until

from dropbench.harness.benches.command.arms.counters import Counter
from dropbench.harness.benches.command.arms.turns import run_alone, take_turns
from dropbench.harness.benches.command.output import ending, failure_of

PYTHON = f"{sys.executable} -S -c"


def spin(seconds):
    return f"{PYTHON} 'import time\nwhile time.process_time() < {seconds}: pass'"


def test_arms_alternate_on_one_core(apart, arm):
    script = """import os, sys, time
while time.process_time() < 0.06: os.write(1, sys.argv[1].encode()); sum(range(20000))
print(os.sched_getaffinity(0), file=sys.stderr)"""
    arms, core = [arm(f"{PYTHON} '{script}' {name} >> log") for name in "ab"], max(os.sched_getaffinity(0))
    assert [usage.status for usage in apart.call(take_turns, arms, 0.005, core)] == [0, 0]
    assert len(list(itertools.groupby((arms[0].folder / "log").read_text()))) > 4
    assert [ending(each.output) for each in arms] == [f"{{{core}}}"] * 2


def test_cpu_time_is_that_of_all_the_commands_processes_and_no_others(apart, arm):
    commands = [spin(0.05), f"{spin(0.05)}; {spin(0.05)}", f"({spin(0.1)} &) | cat", "sleep 0.05"]
    usages = apart.call(take_turns, [arm(command) for command in commands], 0.01)
    assert [usage.cpu_ns / 1e9 for usage in usages] == pytest.approx([0.06, 0.11, 0.11, 0], abs=0.025)


def test_peak_memory_is_the_commands_and_not_pythons(apart, arm):
    small, large = apart.call(take_turns, [arm("true"), arm(f"{PYTHON} 'b\"x\" * (50 << 20)'")], 1)
    assert small.peak_rss_bytes < 5 << 20
    assert 50 << 20 < large.peak_rss_bytes < 70 << 20


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("A=1 printenv A", "1"),
        ("cd / && pwd", "/"),
        ("echo 'a;b' \"c|d\"", "a;b c|d"),
        ("echo a; echo b # and a comment", "a\nb"),
        ("timeout 5 echo left its group", "left its group"),
        ("printf '\\033[31mred\\007\\377'", "red\ufffd\ufffd"),
        ("printenv MINE; cat", "it's\nread"),
    ],
)
def test_a_command_means_what_it_does_to_a_shell(apart, arm, tmp_path, command, printed):
    (tmp_path / "in put").write_text("read")
    one = arm(command, exports={"MINE": "it's"}, input=tmp_path / "in put")
    assert apart.call(run_alone, one).status == 0
    assert ending(one.output) == printed


@pytest.mark.parametrize(
    ("command", "status", "detail"),
    [
        ("echo the cause; exit 3", "error", "status 3; its output ends: the cause"),
        ("no-such-program", "error", "no-such-program: not found"),
        ("echo 'unclosed", "error", "status 2"),
        ("sh -c 'kill -SEGV $$'", "crash", "Segmentation fault; it printed nothing"),
        ("true; sh -c 'kill -ABRT $$'", "crash", "Aborted"),
    ],
)
def test_a_failure_is_told_in_the_commands_own_words(apart, arm, command, status, detail):
    one = arm(command)
    failure = failure_of(apart.call(run_alone, one).status, 0, one.output)
    assert (failure.status, detail in failure.detail) == (status, True)


def test_a_timeout_or_a_failed_prepare_costs_one_arm(apart, arm):
    arms = [
        arm("sleep 60", timeout_s=0.05),
        arm("true", prepare="echo no room; false"),
        arm("cat made", prepare=">made"),
    ]
    late, unprepared, sound = apart.call(take_turns, arms, 0.01)
    assert (late.status, unprepared.status, sound.status) == ("timeout", "error", 0)
    assert "--prepare failed" in unprepared.detail
    assert "no room" in unprepared.detail


def processes_in(arm, count):
    """Those whose ids the arm has written to the file `pids`, once there are so many."""
    pids = arm.folder / "pids"
    wait_until(lambda: pids.exists() and len(pids.read_text().split()) == count)
    return [psutil.Process(int(pid)) for pid in pids.read_text().split()]


def test_a_run_that_a_pause_fell_on_is_made_again_and_does_not_time_out(apart, arm):
    one = arm("sh -c 'echo $$ >> pids'; until [ -e go ]; do sleep 0.01; done", timeout_s=1)

    def pause():
        wait_until((one.folder / "pids").exists)
        runner = max(psutil.Process().children(), key=psutil.Process.create_time)
        runner.suspend()
        threading.Event().wait(1.1)
        (one.folder / "go").touch()
        runner.resume()

    threading.Thread(target=pause).start()
    assert apart.call(run_alone, one).status == 0
    assert len((one.folder / "pids").read_text().split()) == 2


def test_a_signal_from_outside_counts_only_if_it_comes_again(apart, arm):
    once, always = arm("[ -e killed ] || { touch killed; sh -c 'kill $$'; }"), arm("sh -c 'kill $$'")
    assert [apart.call(run_alone, each).status for each in (once, always)] == [0, -signal.SIGTERM]


def test_a_command_that_fails_on_a_full_disk_is_not_blamed(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(OSError, match="No space left"):
        failure_of(1, 0, tmp_path)


def test_what_a_command_leaves_behind_is_ended(apart, arm):
    one = arm("sleep 60 & echo $! > pids; setsid sleep 60 & echo $! >> pids")
    apart.call(run_alone, one)
    assert not any(psutil.pid_exists(int(pid)) for pid in (one.folder / "pids").read_text().split())


@pytest.mark.parametrize("slice_s", [0.01, 60], ids=["turns", "alone"])
def test_nothing_outlives_a_sigkill(apart, arm, slice_s):
    """Not an arm that is stopped, nor one that ignores hangups, nor a process in a session of its own."""
    lingering = "sh -c 'trap \"\" HUP TERM; echo $$ >> pids; exec sleep 60'"
    arms = [arm(lingering), arm(lingering)] if slice_s < 1 else [arm(f"setsid {lingering} & {lingering}")]
    left = []

    def kill():
        left.extend(processes_in(arms[0], 2))
        runner = next(each for each in left[0].parents() if each.ppid() == os.getpid())
        wait_until(lambda: pipes_of(runner) >= 4)  # Both ends of a lifeline for each group.
        runner.send_signal(signal.SIGKILL)

    threading.Thread(target=kill).start()
    with pytest.raises(ChildProcessError):
        apart.call(take_turns, arms, slice_s)
    assert len(left) == 2
    wait_until(lambda: all_gone(left), seconds=10)


def pipes_of(process):
    """Beyond its standard streams."""
    return sum(int(path.name) > 2 and path.is_fifo() for path in Path(f"/proc/{process.pid}/fd").iterdir())


def test_a_counter_follows_a_process_into_its_children():
    """With the kernel's own count of page faults, since a virtual machine may have no other counter."""
    with subprocess.Popen(["sh", "-c", f"read x; {PYTHON} pass; true"], stdin=subprocess.PIPE) as process:
        counter = Counter(process.pid, event=(1, 2))
    if (faults := counter.close()) is None:
        pytest.skip("this kernel lets no user count events")
    assert 300 < faults < 10_000
