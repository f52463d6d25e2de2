import sys

import pytest

from dropbench.harness.benches.command.arms.processes import Usage
from dropbench.harness.benches.command.arms.watch import Behaviour, watch
from dropbench.harness.benches.command.method import Circumstances, choose

PYTHON = f"{sys.executable} -S -c"
USUAL = Circumstances(wants_turns=True, has_prepare=False, has_copies=False, free_bytes=1 << 30)


@pytest.mark.parametrize(
    ("command", "hazard"),
    [
        ("cat old; echo >/dev/null; echo >/dev/stdout; echo >/dev/stderr; echo >../arm-0/own", None),
        (": > new", "writes {}/new"),
        ("echo >> old", "writes {}/old"),
        ("mkdir new", "writes {}/new"),
        ("rm old", "writes {}/old"),
        ("mv old ../arm-0/own", "writes {}/old"),
        ("ln -s old new", "writes {}/new"),
        ("chmod 600 old", "writes {}/old"),
        ("cd ../arm-0 && echo > ../project/new", "writes {}/new"),
        (f"{PYTHON} 'import fcntl; fcntl.flock(open(\"old\"), fcntl.LOCK_EX)'", "locks {}/old"),
        (f"{PYTHON} 'import socket; socket.socket()'", "uses the network"),
        ("setsid -w sleep 0.3", "starts processes outside its process group"),
    ],
)
def test_a_watched_run_shows_what_two_copies_could_fight_over(apart, arm, command, hazard):
    one = arm(command)
    (one.folder / "old").touch()
    seen = apart.call(watch, one, [one.output.parent])
    assert (seen.usage.status, seen.hazard) == (0, hazard and hazard.format(one.folder))


def test_a_watched_run_tells_sleeping_from_working_and_one_thread_from_two(apart, arm):
    spin = f"{PYTHON} 'import time\nwhile time.process_time() < 0.15: pass'"
    sleeping, working, two = (apart.call(watch, arm(each)) for each in ("sleep 0.3", spin, f"{spin} & {spin}; wait"))
    assert sleeping.waiting_share > 0.5 > max(working.waiting_share, two.waiting_share)
    assert two.parallel_share > 0.25 > max(working.parallel_share, sleeping.parallel_share)


def seen(seconds=2.0, hazard=None, waiting=0.0, parallel=0.0, rss_bytes=1 << 20):
    return Behaviour(Usage(0, int(seconds * 1e9), int(seconds * 1e9), rss_bytes, None), hazard, waiting, parallel)


@pytest.mark.parametrize(
    ("arm", "given", "turns", "pinned", "clock", "words"),
    [
        (seen(), {}, True, True, "cpu", "took turns"),
        (seen(parallel=0.5), {}, True, False, "wall", "several cores"),
        (seen(0.002), {}, False, True, "wall", "too short"),
        (seen(1), {}, True, True, "cpu", "took turns"),
        (seen(1.8, rss_bytes=1 << 28), {}, True, True, "cpu", "took turns"),
        (seen(1, rss_bytes=1 << 28), {}, False, True, "wall", "refilling of caches"),
        (seen(hazard="writes x"), {}, False, True, "wall", "the command writes x"),
        (seen(hazard="writes x", parallel=0.5), {"has_copies": True}, False, False, "wall", "writes x"),
        (seen(waiting=0.05), {}, False, True, "wall", "sleeps or waits for 5%"),
        (seen(waiting=0.05, parallel=0.5), {"has_copies": True}, True, False, "cpu", "leaves out the command's pauses"),
        (seen(waiting=0.5), {"has_copies": True}, False, True, "wall", "sleeps or waits"),
        (seen(), {"has_prepare": True}, False, True, "wall", "--prepare"),
        (seen(), {"has_prepare": True, "has_copies": True}, True, True, "cpu", "its own copy"),
        (seen(), {"wants_turns": False}, False, True, "wall", "--no-turns"),
        (seen(rss_bytes=1 << 30), {}, False, True, "wall", "memory"),
    ],
)
def test_one_arm_decides_for_all_how_they_are_timed(arm, given, turns, pinned, clock, words):
    method = choose([seen(), arm], USUAL._replace(**given))
    assert (method.turns, method.pinned, method.clock, words in method.reason) == (turns, pinned, clock, True)


def test_a_slice_suits_the_command_and_a_short_command_is_repeated():
    tiny, short, usual, long = (choose([seen(seconds)] * 2, USUAL) for seconds in (0.001, 0.3, 2, 600))
    assert 0.3 / 100 < short.slice_s < usual.slice_s < long.slice_s < 0.1
    assert (tiny.repeats > 20, usual.repeats) == (True, 1)
