"""Seeing whether a command changes anything that another copy of it could meet: a file, a lock or a port.

A seccomp filter, which any user may install, has the kernel ask us before each such system call. We note it and
let it go on. This is no sandbox: it forbids nothing.
"""

import ctypes
import fcntl
import os
import platform
import queue
import re
import socket
import struct
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_CWD = -1  # In place of an argument's number: the path starts from the working folder.

# On x86-64, each call that changes a file, with the numbers of the arguments that hold a folder and a path.
_OPEN, _OPENAT, _OPENAT2, _SOCKET, _FLOCK = 2, 257, 437, 41, 73
_PATHS: dict[int, Sequence[tuple[int, int]]] = {
    # open, truncate, mkdir, rmdir, creat, unlink, chmod, chown, lchown, utime, mknod, utimes
    **dict.fromkeys((_OPEN, 76, 83, 84, 85, 87, 90, 92, 94, 132, 133, 235), ((_CWD, 0),)),
    # openat, openat2, mkdirat, mknodat, fchownat, futimesat, unlinkat, fchmodat, utimensat, fchmodat2
    **dict.fromkeys((_OPENAT, _OPENAT2, 258, 259, 260, 261, 263, 268, 280, 452), ((0, 1),)),
    **dict.fromkeys((86, 88), ((_CWD, 1),)),  # link, symlink
    **dict.fromkeys((264, 316), ((0, 1), (2, 3))),  # renameat, renameat2
    82: ((_CWD, 0), (_CWD, 1)),  # rename
    265: ((2, 3),),  # linkat
    266: ((1, 2),),  # symlinkat
}
_FOR_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_AT_FDCWD = -100

_SECCOMP, _SET_FILTER, _NEW_LISTENER, _PR_SET_NO_NEW_PRIVS = 317, 1, 8, 38
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_QUESTION = struct.Struct("QIIiIQ6Q")  # Its id, the thread, flags, the call, the architecture, an address, arguments.
_ANSWER = struct.Struct("QqiI")


def _filter() -> bytes:
    """A program in classic BPF that asks about the calls above, but not about opening a file to read it."""
    load, if_equal, if_any_bit, give = 0x20, 0x15, 0x45, 0x06
    ask, allow = (give, 0, 0, 0x7FC00000), (give, 0, 0, 0x7FFF0000)
    program = [(load, 0, 0, 0)]
    for call, flags_argument in ((_OPEN, 1), (_OPENAT, 2)):
        flags = (load, 0, 0, 16 + 8 * flags_argument)
        program += [(if_equal, 0, 4, call), flags, (if_any_bit, 0, 1, _FOR_WRITING), ask, allow]
    for call in (*_PATHS, _SOCKET, _FLOCK):
        program += [(if_equal, 0, 1, call), ask]
    return b"".join(struct.pack("HBBI", *step) for step in [*program, allow])


class Writes:
    """Watches the calling thread and all that it starts, for good. Raises OSError if the kernel cannot."""

    def __init__(self, own: Sequence[Path]) -> None:
        """Changes inside the folders in `own` are nobody else's concern."""
        self.first: str | None = None  # Such as "writes out.o".
        self._own = [Path("/proc"), *(folder.resolve() for folder in own)]
        if platform.machine() != "x86_64" or _kernel_version() < [5, 5]:
            raise OSError("it takes Linux 5.5 or later on x86-64")
        listeners: queue.SimpleQueue[int] = queue.SimpleQueue()
        threading.Thread(target=lambda: self._serve(listeners.get()), daemon=True).start()  # So it is not watched.
        libc, steps = ctypes.CDLL(None, use_errno=True), ctypes.create_string_buffer(_filter())
        libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        program = struct.pack("HP", len(steps) // 8, ctypes.addressof(steps))
        if (listener := libc.syscall(_SECCOMP, _SET_FILTER, _NEW_LISTENER, program)) < 0:
            raise OSError(f"seccomp: {os.strerror(ctypes.get_errno())}")
        listeners.put(listener)

    def _serve(self, listener: int) -> None:
        while True:
            with suppress(FileNotFoundError):  # The thread that asked was interrupted.
                question = fcntl.ioctl(listener, _RECEIVE, bytes(_QUESTION.size))
                number, thread, _, call, _, _, *arguments = _QUESTION.unpack(question)
                if self.first is None and thread != os.getpid():
                    try:
                        self.first = self._change(thread, call, arguments)
                    except (OSError, OverflowError, ValueError):
                        self.first = "may write files"
                fcntl.ioctl(listener, _SEND, _ANSWER.pack(number, 0, 0, _CONTINUE))

    def _change(self, thread: int, call: int, arguments: list[int]) -> str | None:
        if call == _SOCKET:
            return "uses the network" if arguments[0] in (socket.AF_INET, socket.AF_INET6) else None
        if call == _OPENAT2 and not int.from_bytes(_read(thread, arguments[2])[:8], "little") & _FOR_WRITING:
            return None
        if call == _FLOCK:
            verb, paths = "locks", [_path(thread, arguments[0], 0)]
        else:
            folders = [*arguments, _AT_FDCWD]
            verb, paths = "writes", [_path(thread, folders[folder], arguments[name]) for folder, name in _PATHS[call]]
        for path in paths:
            if not (path.is_char_device() or any(map(path.is_relative_to, self._own))):
                return f"{verb} {path}"
        return None


def _path(thread: int, folder: int, name_address: int) -> Path:
    """The file that a thread means by an open folder and a name in its memory."""
    folder = ctypes.c_int(folder).value
    name = os.fsdecode(_read(thread, name_address).partition(b"\0")[0]) if name_address else ""
    # These names mean the asking process, and we would resolve them as ourselves.
    for alias, own in (("/dev/stdout", "fd/1"), ("/dev/stderr", "fd/2"), ("/dev/fd/", "fd/"), ("/proc/self/", "")):
        if name.startswith(alias):
            name = f"/proc/{thread}/{own}{name.removeprefix(alias)}"
    return Path(os.path.realpath(Path(f"/proc/{thread}", "cwd" if folder == _AT_FDCWD else f"fd/{folder}", name)))


def _read(thread: int, address: int) -> bytes:
    with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
        return os.pread(memory.fileno(), 4096, address)


def _kernel_version() -> list[int]:
    return [int(part) for part in re.findall(r"\d+", platform.release())[:2]]
