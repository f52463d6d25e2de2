import errno
import fcntl
import os
import threading
from pathlib import Path

from dropbench import locks


def test_the_timing_lock_does_not_follow_tmpdir(tmp_path, monkeypatch):
    """The real lock is not taken, since a real run may hold it."""
    monkeypatch.delenv("DROPBENCH_LOCK")
    places = set()
    for name in ("one", "other"):
        monkeypatch.setenv("TMPDIR", str(tmp_path / name))
        monkeypatch.setenv("DROPBENCH_CACHE", str(tmp_path / name))
        places.add(locks.timing_lock())
    (place,) = places
    assert not place.is_relative_to(tmp_path)


def test_a_second_run_waits_for_the_first():
    events = []

    def second():
        with locks.exclusive_timing():
            events.append("second")

    with locks.exclusive_timing():
        (waiter := threading.Thread(target=second)).start()
        waiter.join(0.2)
        events.append("first")
    waiter.join()
    assert events == ["first", "second"]


def test_a_history_on_a_mount_with_no_locks_is_refused_before_any_work(cli, tmp_path, monkeypatch):
    flock = fcntl.flock

    def refuse_in_history(descriptor, operation):
        if isinstance(descriptor, int) and "shared-drive" in Path(f"/proc/self/fd/{descriptor}").readlink().parts:
            raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", refuse_in_history)
    result = cli("nightly", "--history", "shared-drive", "-w", "list:n=1")
    assert result.returncode == 2
    assert "shared-drive is on a file system that has no locks" in result.stderr
    assert not (tmp_path / "dropbench-runs").exists()
