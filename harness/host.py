"""What this machine can do, and has room for."""

import platform
import resource
import sys
from collections.abc import Iterator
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


def free_memory_bytes() -> int:
    """The least that the machine and this process's control groups allow."""
    return min([psutil.virtual_memory().available, *cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))])


def cgroup_limits(membership: Path, root: Path) -> Iterator[int]:
    """The memory limit of each control group that holds this process, as a batch job's or a container's does."""
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = (root / "memory", "memory.limit_in_bytes") if controllers else (root, "memory.max")
        for folder in (own := Path(group.lstrip("/")), *own.parents):
            with suppress(OSError, ValueError):  # No limit is written "max".
                yield int((mount / folder / name).read_text())


def require_memory(needed_bytes: int, workload: str) -> None:
    """Refuse a heap that the machine, its control groups or `ulimit -v` have no room for."""
    limits = [free_memory_bytes()]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(cap - psutil.Process().memory_info().vms)
    if needed_bytes > min(limits):
        raise InputError(
            f"{workload} needs about {needed_bytes / 2**30:.3g} GiB of memory, "
            f"and {max(0, min(limits)) / 2**30:.3g} GiB is available; use a smaller one"
        )
