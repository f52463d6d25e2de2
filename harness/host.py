"""What this machine can do, and has room for."""

import platform
import resource
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from dropbench.errors import InputError
from dropbench.results.records import Settings


def is_x86() -> bool:
    return platform.machine() == "x86_64"


def require_support(settings: Settings) -> None:
    if sys.maxsize < 2**32 or sys.byteorder != "little":
        raise InputError("dropbench needs a 64-bit, little-endian machine, as Lean's layout does")
    if settings.cache == "cold" and not is_x86():
        raise InputError("--cache cold is supported on x86-64 only; use --cache warm")
    if settings.huge_pages:
        switch = Path("/sys/kernel/mm/transparent_hugepage/enabled")
        if not switch.exists() or "[never]" in switch.read_text():
            raise InputError("--huge-pages needs Linux with transparent huge pages enabled; leave it out")


def require_memory(needed_bytes: int, workload: str) -> None:
    """Refuse a heap that the machine, its container or `ulimit -v` has no room for."""
    limits = [psutil.virtual_memory().available]
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(cap - psutil.Process().memory_info().vms)
    if needed_bytes > min(limits):
        raise InputError(
            f"{workload} needs about {needed_bytes / 2**30:.3g} GiB of memory, "
            f"and {max(0, min(limits)) / 2**30:.3g} GiB is available; use a smaller one"
        )
