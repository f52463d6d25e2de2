"""Counting a process's instructions by the processor's own counters, where the kernel offers them."""

import ctypes
import os
import platform
import struct

INSTRUCTIONS = (0, 1)  # PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS.

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}.get(platform.machine(), -1)
# The first version of `struct perf_event_attr`: type, size, config, period, sample type, read format and flags.
_ATTRIBUTES = struct.Struct("IIQQQQQ16x")
_WITH_TIMES = 0b11  # A reading says how long the counter was enabled, and how long it had the hardware.
_INHERIT, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR = 1 << 1, 1 << 5, 1 << 6
_CLOSE_ON_EXEC = 8


class Counter:
    """Counts an event in user mode, which needs no privilege, for a process and all that it goes on to start."""

    def __init__(self, pid: int, event: tuple[int, int] = INSTRUCTIONS) -> None:
        kind, config = event
        flags = _INHERIT | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
        attributes = _ATTRIBUTES.pack(kind, _ATTRIBUTES.size, config, 0, 0, _WITH_TIMES, flags)
        self._file: int = ctypes.CDLL(None).syscall(_PERF_EVENT_OPEN, attributes, pid, -1, -1, _CLOSE_ON_EXEC)

    def close(self) -> int | None:
        """The count, if there is such a counter and it ran all the time. An estimate would pass for exact."""
        if self._file < 0:
            return None
        with os.fdopen(self._file, "rb", buffering=0) as file:
            count, enabled_ns, running_ns = struct.unpack("QQQ", file.read(24))
        return int(count) if running_ns >= 0.999 * enabled_ns else None
