"""What a command printed, and what its end says of it."""

import errno
import hashlib
import os
import re
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import CellError
from dropbench.harness.benches.command.arms.processes import STREAMS, Arm

ENDING_LINES, ENDING_BYTES = 5, 1000
FULL_DISK_BYTES = 1 << 20
_TIMING = re.compile(rb"\b\d+(\.\d+)? ?[mun]?s\b")
_SHELL_SIGNALS = {128 + each: each for each in (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGSEGV)}


class Printed(NamedTuple):
    """Digests of one stream. Both leave out the arm's own folder, since each copy of a project has another."""

    exact: str
    # Two stock runs may print the same timing by chance, and a faster loop is right to print another.
    without_timings: str


def printed_by(arm: Arm) -> dict[str, Printed]:
    """By stream, from its last run."""
    found = {}
    for stream in STREAMS:
        exact, without_timings = hashlib.sha256(), hashlib.sha256()
        with (arm.output / stream).open("rb") as file:
            while lines := file.readlines(1 << 20):
                text = b"".join(lines).replace(os.fsencode(arm.folder), b"\0")
                exact.update(text)
                without_timings.update(_TIMING.sub(b"\0", text))
        found[stream] = Printed(exact.hexdigest(), without_timings.hexdigest())
    return found


def wrong_output(arm: Arm, expected: Mapping[str, Printed]) -> CellError | None:
    printed = printed_by(arm) if expected else {}
    for stream in expected:
        if printed[stream].without_timings != expected[stream].without_timings:
            return CellError("wrong output", f"its {stream} is not the stock run's; {_last_words(arm.output)}")
    return None


def ending(folder: Path) -> str:
    """The last lines of each stream, with nothing in them that would drive a terminal."""
    lines = []
    for stream in STREAMS:
        with (folder / stream).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - ENDING_BYTES))
            text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", file.read().decode(errors="replace"))
        lines += [line for line in text.expandtabs().splitlines() if line.strip()][-ENDING_LINES:]
    return "\n".join("".join(each if each.isprintable() else "\ufffd" for each in line) for line in lines)


def failure_of(status: int, expected: int, folder: Path) -> CellError | None:
    """Why a run that ended so, and left its output in this folder, gets no time."""
    if status == expected:
        return None
    if shutil.disk_usage(folder).free < FULL_DISK_BYTES:  # No fault of the cell's, so it must not be stored as one.
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), folder)
    said = _last_words(folder)
    if number := -status if status < 0 else _SHELL_SIGNALS.get(status):
        return CellError("crash", f"{signal.strsignal(number)}; {said}")
    instead = f", where the stock run's was {expected}" if expected else ""
    return CellError("error", f"it exited with status {status}{instead}; {said}")


def _last_words(folder: Path) -> str:
    words = " | ".join(ending(folder).splitlines())
    return f"its output ends: {words}" if words else "it printed nothing"
