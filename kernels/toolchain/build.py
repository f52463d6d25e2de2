"""Builds, and getting their object code from the cache or a compiler process."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.kernels.toolchain import cache

COMPILE_TIMEOUT_S = 600


class Build(NamedTuple):
    """Sources to link, and the symbols to keep. With no symbols named, all that the first source defines.

    A source is the name of a module, or the absolute path of a Python or LLVM (.ll) file.
    """

    sources: tuple[str, ...]
    exports: tuple[str, ...] = ()

    def entry(self) -> Path:
        return cache.folder() / f"{cache.key(*map(identity, self.sources), *self.exports)}.object"


def identity(source: str) -> bytes:
    """A module of ours is covered by the code hash. A file is known by its place and content."""
    return source.encode() + (Path(source).read_bytes() if Path(source).is_absolute() else b"")


def generated(text: str, suffix: str) -> str:
    """Keep generated source text in the cache, and give it as a source of a build."""
    path = cache.folder() / f"generated_{cache.digest(text)}{suffix}"
    if not path.exists() or path.read_text(encoding="utf-8", errors="replace") != text:
        write_atomically(path, text)
    return str(path)


def compiled(builds: Sequence[Build]) -> list[Path]:
    """The cache entries of these builds, compiled together where they are missing."""
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        raise InputError("NUMBA_DISABLE_JIT is set, but only compiled kernels can be timed; unset it")
    entries = {build: build.entry() for build in builds}

    def missing() -> list[Build]:
        return [build for build, entry in entries.items() if cache.read(entry) is None]

    if missing():
        from dropbench import locks  # Workers import this module, and never compile.

        with locks.held(cache.folder() / "compile.lock", "compiling"):
            if wanted := missing():
                _compile(wanted)
    return [entries[build] for build in builds]


def _compile(builds: list[Build]) -> None:
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", "dropbench.kernels.toolchain.link"],
            input=json.dumps(builds),
            capture_output=True,
            text=True,
            timeout=COMPILE_TIMEOUT_S,
            env=os.environ | {"DROPBENCH_CACHE": str(cache.folder()), "PYTHONPATH": os.pathsep.join(sys.path)},
            cwd=cache.folder(),  # Away from any .numba_config.yaml, which the cache's key would miss.
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"compiling took more than {COMPILE_TIMEOUT_S} s") from None
    if process.returncode:
        lines = process.stderr.strip().splitlines() or [f"the compiler ended with status {process.returncode}"]
        raise InputError(lines[-1])
