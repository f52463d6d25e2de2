"""The user's cache of snapshots, translated sources and machine code."""

import fcntl
import hashlib
import json
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.kernels.toolchain.tree import ours

LIMIT_BYTES = 1 << 30


def digest(*parts: bytes | str) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(os.fsencode(part)).digest())
    return hashed.hexdigest()[:16]


def variables(*prefixes: str) -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if name.startswith(prefixes)}


def code_hash() -> str:
    """Changes with any source of the kernels, or of the workloads that they run on."""
    return digest(ours().archive)


def key(*parts: bytes | str) -> str:
    """The name of an entry made from these parts, by this code, with these tools and settings."""
    return digest(code_hash(), tools(), *parts)


def tools() -> str:
    """All that compiled code depends on, apart from its sources."""
    return f"{_versions()} {json.dumps(variables('NUMBA_'))}"


@cache
def _versions() -> str:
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
    """Within DROPBENCH_CACHE or the user's cache folder, or a temporary one where that cannot be written."""
    from platformdirs import user_cache_path

    with suppress(OSError):
        return _joined(Path(os.environ.get("DROPBENCH_CACHE") or user_cache_path("dropbench")).absolute())
    return _joined(private_folder())


def _joined(parent: Path) -> Path:
    own = parent / "dropbench-code"  # Trimming deletes files, so it must never meet any of the user's.
    own.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=own).close()
    _use(own)
    return own


@cache
def _use(own: Path) -> None:
    """Every process that uses the cache shares a lock until it ends. One that finds itself alone trims it first."""
    lock = os.open(own / "users.lock", os.O_RDWR | os.O_CREAT, 0o666)
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _trim(own)
    fcntl.flock(lock, fcntl.LOCK_SH)


def _trim(own: Path) -> None:
    """Keep the entries that were used last, up to LIMIT_BYTES."""
    kept_bytes = 0
    entries = (entry for entry in own.iterdir() if entry.suffix != ".lock")
    for entry in sorted(entries, key=lambda entry: entry.lstat().st_mtime, reverse=True):
        kept_bytes += sum(file.lstat().st_size for file in (entry.rglob("*") if entry.is_dir() else [entry]))
        if kept_bytes > LIMIT_BYTES:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def keep(content: bytes | str, suffix: str) -> Path:
    """A file with this content, named by it."""
    return put(folder() / f"content_{digest(content)}{suffix}", os.fsencode(content))


def keep_entry(content: bytes) -> Path:
    """An entry from which `read` gives this content."""
    return keep(_with_checksum(content), ".entry")


def keep_folder(files: Mapping[str, bytes]) -> Path:
    """A folder with these files at these relative paths, named by its content."""
    root = folder() / f"folder_{digest(*files, *files.values())}"
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        put(root / name, content)
    _mark_used(root)
    return root


def put(path: Path, content: bytes) -> Path:
    """Write a file, unless it holds this content already."""
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)
    _mark_used(path)
    return path


def _mark_used(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def read(entry: Path) -> bytes | None:
    """An entry's content, unless it is missing or damaged."""
    with suppress(OSError):
        checksum, _, content = entry.read_bytes().partition(b"\n")
        if checksum == digest(content).encode():
            _mark_used(entry)
            return content
    return None


def write(entry: Path, content: bytes) -> None:
    write_atomically(entry, _with_checksum(content))


def _with_checksum(content: bytes) -> bytes:
    return digest(content).encode() + b"\n" + content
