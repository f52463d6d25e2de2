"""Locks between runs, whose waiters can tell a busy holder from a stuck one."""

import errno
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dropbench.errors import InputError

HEARTBEAT_S = 2.0
PATIENCE_S = 20.0


def exclusive_timing() -> AbstractContextManager[None]:
    """One run at a time on a host: even preparing a heap disturbs another run's clock."""
    return held(timing_lock(), "a run")


def timing_lock() -> Path:
    """Its place must not follow TMPDIR or the cache, which differ from job to job."""
    if named := os.environ.get("DROPBENCH_LOCK"):
        return Path(named)
    folder = Path(f"/tmp/dropbench-{os.getuid()}")
    with suppress(OSError):
        folder.mkdir(mode=0o700)
    if not os.access(folder, os.W_OK) or folder.lstat().st_uid != os.getuid() or folder.lstat().st_mode & 0o022:
        raise InputError(f"{folder} is not a folder of yours alone; remove it, or name a lock file in DROPBENCH_LOCK")
    return folder / "timing.lock"


@contextmanager
def held(path: Path, purpose: str) -> Iterator[None]:
    """Hold the lock. Wait as long as its holder shows signs of life, and PATIENCE_S once it does not."""
    lock, note = FileLock(path), path.with_suffix(".holder")
    _acquire(lock, note, purpose)
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(HEARTBEAT_S):
            with suppress(OSError):
                note.touch()

    try:
        note.write_text(f"process {os.getpid()}")
        threading.Thread(target=beat, daemon=True).start()
        yield
    finally:
        stop.set()
        lock.release()


def _acquire(lock: FileLock, note: Path, purpose: str) -> None:
    holder, last_beat, changed_at, told = "another process", 0, time.monotonic(), False
    while True:
        try:
            lock.acquire(timeout=0.5)
            return
        except Timeout:
            pass
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS):
                raise
            raise InputError(
                f"{note.parent} is on a file system that has no locks, which {purpose} needs; use a folder on another"
            ) from None
        with suppress(OSError):
            if note.stat().st_mtime_ns != last_beat:
                holder, last_beat, changed_at = note.read_text(), note.stat().st_mtime_ns, time.monotonic()
        if time.monotonic() - changed_at > PATIENCE_S:
            raise InputError(
                f"{holder} holds {lock.lock_file} for {purpose}, and has shown no sign of life "
                f"for {PATIENCE_S:g} s; resume or end it"
            )
        if not told:
            with suppress(BrokenPipeError):
                print(f"Waiting for {holder} to finish {purpose}.", file=sys.stderr)
            told = True
