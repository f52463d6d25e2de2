"""What a shell may do to the command line: close its pipes, redirect its input, or signal it."""

import io
import os
import select
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EIO, EPIPE
from typing import Any

from dropbench.errors import InputError


class _Unread(io.FileIO):
    """A stream whose reader may have gone, as `head` does, or whose terminal may have."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (EPIPE, EIO):
                raise
            return len(data)


def outlive_readers() -> None:
    """What nobody reads is dropped, so that a run still writes its files and exits with its own status."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__"):
            raw = io.BufferedWriter(_Unread(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(raw, stream.encoding, "backslashreplace", line_buffering=True))


@contextmanager
def stopping_as_by_ctrl_c() -> Iterator[list[int]]:
    """SIGTERM and SIGHUP raise KeyboardInterrupt, so that all is tidied away. Gives the list of those that come."""
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second, as from `timeout` to its whole group, must not cut the tidying short.
            raise KeyboardInterrupt

    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield received
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def require_no_input() -> None:
    """Commands do not inherit our standard input, since only their first run could read it."""
    import fcntl
    import termios

    try:
        mode = os.fstat(0).st_mode
    except OSError:  # It is closed.
        return
    if stat.S_ISCHR(mode):  # A terminal, or /dev/null.
        return
    remedy = "give it with --input FILE, or else add < /dev/null"
    if not select.select([0], [], [], 0.2)[0]:
        print(f"Commands will not read what comes down the pipe on standard input; {remedy}.", file=sys.stderr)
    elif int.from_bytes(fcntl.ioctl(0, termios.FIONREAD, bytes(4)), sys.byteorder):
        raise InputError(f"standard input is redirected, but a command runs many times and would not read it; {remedy}")
