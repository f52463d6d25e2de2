"""The cache of translated sources and object code."""

import hashlib
import json
import os
import platform
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.workloads.graphs import kinds

KERNELS = Path(__file__).parent.parent


def digest(*parts: bytes | str) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:16]


def variables(*prefixes: str) -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if name.startswith(prefixes)}


@cache
def code_hash() -> str:
    """Changes with any kernel source. A program's generated source is part of its own key instead."""
    sources = sorted(KERNELS.rglob("*.py"))
    return digest(*(path.read_bytes() for path in [*sources, Path(kinds.__file__)]))


def key(*parts: bytes | str) -> str:
    """The name of an entry made from these parts, by this code, with these tools and settings."""
    return digest(code_hash(), _tools(), json.dumps(variables("NUMBA_")), *parts)


@cache
def _tools() -> str:
    from importlib.metadata import version  # Slow to import, and of no use to workers.

    # Code is compiled for the baseline of its architecture, as Lean's is, so the CPU model plays no part.
    return f"{version('numba')} {version('llvmlite')} {sys.version} {sys.platform} {platform.machine()}"


def private_folder() -> Path:
    """A temporary folder on this host that no other user can write to."""
    folder = Path(tempfile.gettempdir(), f"dropbench-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid() or folder.lstat().st_mode & 0o022:
        raise InputError(f"{folder} is not yours alone; remove it, or set TMPDIR")
    return folder


def folder() -> Path:
    """DROPBENCH_CACHE or the user's cache folder, or a temporary one where that cannot be written."""
    from platformdirs import user_cache_path

    with suppress(OSError):
        preferred = Path(os.environ.get("DROPBENCH_CACHE") or user_cache_path("dropbench")).absolute()
        preferred.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=preferred).close()
        return preferred
    return private_folder()


def _describe(content: bytes, depends: Iterable[str]) -> bytes:
    files = {path: digest(Path(path).read_bytes()) for path in depends}
    return json.dumps({"content": digest(content), "depends": files}).encode()


def read(entry: Path) -> bytes | None:
    """An entry's content, unless it is missing, damaged, or made from a file that has since changed."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        description, _, content = entry.read_bytes().partition(b"\n")
        if description == _describe(content, json.loads(description)["depends"]):
            return content
    return None


def dependencies(entry: Path) -> list[str]:
    return list(json.loads(entry.read_bytes().partition(b"\n")[0])["depends"])


def write(entry: Path, content: bytes, depends: Iterable[str]) -> None:
    write_atomically(entry, _describe(content, depends) + b"\n" + content)
