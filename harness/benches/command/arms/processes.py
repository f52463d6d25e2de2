"""Starting a command so that its costs are its own, and so that nothing of it outlives us.

Whoever uses this adopts and kills every process below itself, so it must be a process with no other work.
"""

import ctypes
import fcntl
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from dropbench.harness.benches.command.arms.counters import Counter

STREAMS = ("stdout", "stderr")
_PR_SET_CHILD_SUBREAPER = 36

# The outer shell forks and exits, and we adopt the inner one. A process that Python had forked itself would
# count Python's memory in its peak. The inner shell waits on a pipe, so that starting it is off the clock.
_LAUNCHER = """exec 3<&0
{{ exec <{input} >{stdout} 2>{stderr}; trap - INT QUIT; {exports}
read -r _ <&3 || exit; exec 3<&-; eval {command}; }} &
echo $!"""


class Arm(NamedTuple):
    """A command as one cell runs it."""

    command: str
    folder: Path  # Where it runs.
    output: Path  # The folder for its STREAMS.
    environment: Mapping[str, str]
    exports: Mapping[str, str] = {}  # Variables for the command alone, and not for its shell or `prepare`.
    prepare: str = ""
    input: Path = Path(os.devnull)
    timeout_s: float = float("inf")


class Usage(NamedTuple):
    """What one run of a command took, with all its processes."""

    status: int  # Negative for a signal.
    cpu_ns: int
    wall_ns: int  # While it was not stopped.
    peak_rss_bytes: int  # Of its largest process.
    instructions: int | None


class Family:
    """The processes below this one, wherever they have moved to."""

    def __init__(self) -> None:
        self._is_member = dict.fromkeys(psutil.pids(), False)
        self._lifelines: dict[int, tuple[int, int]] = {}

    def tie(self, group: int) -> None:
        """Have the kernel kill this process group when we end, even by SIGKILL.

        Closing either end of a pipe signals the owner of the other, and we alone hold both ends.
        """
        if group not in self._lifelines:
            self._lifelines[group] = os.pipe()
            for end in self._lifelines[group]:
                fcntl.fcntl(end, fcntl.F_SETOWN, -group)
                fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)

    def groups(self) -> dict[int, int]:
        """The process group of each member. Any new group is tied, as when a member has called `setsid`."""
        self._is_member = {pid: self._belongs(pid) for pid in psutil.pids()}
        groups = {}
        for pid in (pid for pid, is_member in self._is_member.items() if is_member):
            with suppress(ProcessLookupError):
                groups[pid] = os.getpgid(pid)
                self.tie(groups[pid])
        for group in self._lifelines.keys() - groups.values():
            try:
                os.killpg(group, 0)
            except OSError:
                self._untie(group)
        return groups

    def _belongs(self, pid: int) -> bool:
        if pid in self._is_member:
            return self._is_member[pid]
        with suppress(psutil.Error):
            return any(parent.pid == os.getpid() for parent in psutil.Process(pid).parents())
        return False

    def _untie(self, group: int) -> None:
        for end in self._lifelines.pop(group):
            os.close(end)

    def kill(self) -> None:
        """Killing a parent makes its children ours, so this goes on until we have no child."""
        with suppress(ChildProcessError):
            while True:
                for group in list(self._lifelines):
                    self._untie(group)
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    for child in psutil.Process().children():
                        child.kill()
                    os.waitpid(-1, 0)


@contextmanager
def adopted() -> Iterator[Family]:
    """A family that is gone when the block ends."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    family = Family()
    try:
        yield family
    finally:
        family.kill()


class Process:
    """One run of an arm, in a process group of its own. It waits until it is first resumed."""

    def __init__(self, arm: Arm, family: Family, core: int | None = None) -> None:
        self.arm, self.wall_ns = arm, 0
        script = _LAUNCHER.format(
            input=shlex.quote(str(arm.input)),
            **{stream: shlex.quote(str(arm.output / stream)) for stream in STREAMS},
            exports="".join(f"export {name}={shlex.quote(value)}; " for name, value in arm.exports.items()),
            command=shlex.quote(f"exec {arm.command}" if _is_one_program(arm) else arm.command),
        )
        pipe = subprocess.PIPE
        launcher = subprocess.Popen(
            ["/bin/sh", "-c", script], stdin=pipe, stdout=pipe, cwd=arm.folder, env=arm.environment, process_group=0
        )
        assert launcher.stdin
        assert launcher.stdout
        family.tie(launcher.pid)
        with launcher.stdout:
            self.pid, self.group, self._gate = int(launcher.stdout.read()), launcher.pid, launcher.stdin
        launcher.wait()
        if core is not None:
            os.sched_setaffinity(self.pid, {core})
        self.ended = os.pidfd_open(self.pid)  # Readable once the process has ended.
        self._counter = Counter(self.pid)
        self._shell_ns = _cpu_clock_ns(self.pid)

    def resume(self) -> None:
        self._resumed_ns = time.perf_counter_ns()
        if self._gate.closed:
            self._signal(signal.SIGCONT)
        else:
            with self._gate:
                self._gate.write(b"\n")

    def stop(self) -> None:
        self.wall_ns += time.perf_counter_ns() - self._resumed_ns
        self._signal(signal.SIGSTOP)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):  # It may have left its group, as `timeout` does.
            os.killpg(self.group, number)

    def reap(self) -> Usage:
        """End what is left of a stopped group, and add up what its processes used."""
        self._signal(signal.SIGKILL)
        signal.pidfd_send_signal(self.ended, signal.SIGKILL)
        os.close(self.ended)
        _, status, used = os.wait4(self.pid, 0)
        uses = [used]
        with suppress(ChildProcessError):
            while True:
                uses.append(os.wait4(-self.group, 0)[2])
        cpu_ns = round(sum(each.ru_utime + each.ru_stime for each in uses) * 1e9) - self._shell_ns
        peak_bytes = max(each.ru_maxrss for each in uses) << 10
        return Usage(os.waitstatus_to_exitcode(status), max(cpu_ns, 1), self.wall_ns, peak_bytes, self._counter.close())


def _is_one_program(arm: Arm) -> bool:
    """Can the shell give way to the command, and save a fork? Not for a pipeline, a list or a builtin."""
    if re.search(r"[;&|()`\n]", re.sub(r"'[^']*'|\"[^\"]*\"", "", arm.command)) or "\\" in arm.command:
        return False
    program = arm.command.split()[0]
    return bool(shutil.which(arm.folder / program if "/" in program else program, path=arm.environment.get("PATH")))


def _cpu_clock_ns(pid: int) -> int:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime_ns(clock.value)
