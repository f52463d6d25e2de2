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
from typing import NamedTuple

from dropbench import kernels
from dropbench.errors import InputError
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import find
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.toolchain.cache import code_hash, variables
from dropbench.results.records import Case, Host
from dropbench.workloads.spec import Spec

TUNING_VARIABLES = ("NUMBA_", "MALLOC_", "MIMALLOC_", "GLIBC_TUNABLES", "LEAN_CC")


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
    specs = {cell.spec for case in cases if not case.is_command for cell in case.cells}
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


class MeasuredCode(NamedTuple):
    commit: str | None
    dirty: bool  # Do tracked files differ from the commit?
    note: str = ""


def measured_code() -> MeasuredCode:
    """The working folder's commit, unless that is a clone of dropbench with other kernels than those that run."""
    top, running = _git(Path(), "rev-parse", "--show-toplevel"), Path(kernels.__file__).resolve().parent
    if top is None:
        return MeasuredCode(None, False)
    clone = Path(top, "kernels")
    if not (clone / "objects.py").is_file() or _sources(clone) == _sources(running):
        return _commit_of(Path(top))
    note = (
        f"The kernels that were measured are those installed in {running.parent}, and this clone's differ; "
        "to measure the clone's, install it with `pip install -e .`."
    )
    is_tracked = _git(running, "ls-files", "objects.py")
    return (_commit_of(running) if is_tracked else MeasuredCode(None, False))._replace(note=note)


def _sources(folder: Path) -> dict[Path, bytes]:
    return {
        path.relative_to(folder): path.read_bytes() for suffix in ("py", "c") for path in folder.rglob(f"*.{suffix}")
    }


def _commit_of(folder: Path) -> MeasuredCode:
    changes = _git(folder, "status", "--porcelain", "--untracked-files=no")
    return MeasuredCode(_git(folder, "rev-parse", "HEAD"), bool(changes))


def _git(folder: Path, *arguments: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        asked = subprocess.run(
            ["git", "--no-optional-locks", *arguments], cwd=folder, capture_output=True, check=True, timeout=30
        )
        return os.fsdecode(asked.stdout).strip()
    return None
