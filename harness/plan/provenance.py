"""Where a measurement comes from: the machine, its tools and the commit."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from dropbench.errors import InputError
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import find
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.toolchain.cache import code_hash, variables
from dropbench.results.records import Case, Host
from dropbench.workloads.spec import Spec

TUNING_VARIABLES = ("NUMBA_", "MALLOC_", "MIMALLOC_", "GLIBC_TUNABLES")


def this_host(cases: Sequence[Case] = ()) -> Host:
    """With the versions of mimalloc and Lean, if these cases use them."""
    versions = {name: version(name) for name in ("dropbench", "numba", "llvmlite", "numpy", "pyperf")}
    if any(case.allocator == "mimalloc" for case in cases):
        versions["mimalloc"] = _mimalloc_version()
    if _uses_lean(cases):
        versions["lean"] = find_lean().version
    return Host(
        name=platform.node() or "unnamed",
        cpu=_cpu(),
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        versions={"python": platform.python_version(), "libc": " ".join(platform.libc_ver()).strip(), **versions},
        variables=variables(*TUNING_VARIABLES),
        code_hash=code_hash(),
    )


def _uses_lean(cases: Sequence[Case]) -> bool:
    specs = {cell.spec for case in cases for cell in case.cells}
    return any(case.measure == "program" for case in cases) or any(find(Spec.parse(spec)).is_lean for spec in specs)


@cache
def _mimalloc_version() -> str:
    """As mimalloc numbers itself: 209 is 2.0.9. It is asked in another process, since it must be preloaded."""
    ask = [sys.executable, "-Sc", "import ctypes; print(ctypes.CDLL(None).mi_version())"]
    environment = os.environ | {"LD_PRELOAD": " ".join(allocator_of("mimalloc").preloads())}
    asked = subprocess.run(ask, env=environment, capture_output=True, text=True)
    if asked.returncode:  # The loader only warns, and workers would time the C library's under mimalloc's name.
        raise InputError(f"{environment['LD_PRELOAD']} cannot be preloaded; install mimalloc again, or use -a malloc")
    return asked.stdout.strip()


@cache
def _cpu() -> str:
    """A VM may give several generations one name, so the family and model go with it."""
    with suppress(OSError):
        first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
        facts = dict(re.findall(r"^(.*?)\s*: *(.*)$", first, re.MULTILINE))
        numbers = [
            f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU implementer", "CPU part") if key in facts
        ]
        return f"{facts.get('model name', platform.machine())} ({', '.join(numbers)})".replace("cpu ", "")
    return platform.processor() or platform.machine()


def commit() -> tuple[str | None, bool]:
    """The working folder's commit, if it has one, and whether tracked files differ from it."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True, timeout=30).stdout

    try:
        return git("rev-parse", "HEAD").strip(), bool(git("status", "--porcelain", "--untracked-files=no"))
    except (OSError, subprocess.SubprocessError):
        return None, False
