"""Where a measurement comes from: the machine, its tools and the commit."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from dropbench import kernels
from dropbench.harness.benches.subjects import COMMAND_MEASURE
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.toolchain.cache import code_hash, variables
from dropbench.results.records import OWN_ALLOCATOR, Case, Host
from dropbench.workloads.spec import Spec

TUNING_VARIABLES = ("NUMBA_", "MALLOC_", "MIMALLOC_", "GLIBC_TUNABLES", "LEAN_CC")


def this_host(cases: Sequence[Case] = ()) -> Host:
    """With the identities of the allocators and of Lean, if these cases use them."""
    versions = {name: version(name) for name in ("dropbench", "numba", "llvmlite", "numpy", "pyperf")}
    for spec in dict.fromkeys(case.allocator for case in cases if case.allocator != OWN_ALLOCATOR):
        if identity := allocator_of(spec).identity():
            versions[spec] = identity
    if any(map(_uses_installed_lean, cases)):
        versions["lean"] = find_lean().identity
    return Host(
        name=platform.node() or "unnamed",
        cpu=_cpu(),
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        versions={"python": platform.python_version(), "libc": " ".join(platform.libc_ver()).strip(), **versions},
        variables=variables(*TUNING_VARIABLES),
        code_hash=code_hash(),
    )


def _uses_installed_lean(case: Case) -> bool:
    """A command may run any Lean. Whichever gets a strategy is part of the workload's fingerprint."""
    if case.measure == COMMAND_MEASURE:
        programs = {(cell.command or case.spec).split()[0] for cell in case.cells}
        return bool(programs & {"lean", "lake"} and shutil.which("lean"))
    return case.is_command or any(resolve(Spec.parse(c.spec), c.revision, c.kept).runtime for c in case.cells)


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
