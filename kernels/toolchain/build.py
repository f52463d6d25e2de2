"""Builds, and getting their object code from the cache or a compiler process."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from dropbench.errors import InputError
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.tree import Tree, imports_in, ours

COMPILE_TIMEOUT_S = 600
MANY_UNITS = 10
COMPILER = "dropbench.kernels.toolchain.link"


class Build(NamedTuple):
    """Sources to link, and the symbols to keep. With no symbols named, all that the first source defines.

    A source is the name of a module in `tree`, or the path of Python or LLVM (.ll) text from `generated`.
    Where two sources define a symbol, the earlier one's definition is used.
    """

    sources: tuple[str, ...]
    exports: tuple[str, ...] = ()
    tree: Tree | None = None  # Without one, the installed sources.

    def units(self) -> list[Path]:
        """Where each source's LLVM text is."""
        return [_unit_entry(source, self.tree or ours()) for source in self.sources]

    def entry(self) -> Path:
        return _entry(".object", *(unit.name for unit in self.units()), *self.exports)


def generated(text: str, suffix: str) -> str:
    """Keep generated source text in the cache, and give it as a source of a build."""
    return str(cache.keep(text, suffix))


def compiled(builds: Sequence[Build]) -> list[Path]:
    """The cache entries of these builds, compiled together where they are missing."""
    entries = {build: build.entry() for build in builds}
    for tree in dict.fromkeys(build.tree for build in entries):
        _compile_missing({build: entry for build, entry in entries.items() if build.tree is tree}, tree or ours())
    return [entries[build] for build in builds]


def translated(source: str, tree: Tree | None = None) -> str:
    """A snapshot of a module or a user's file, with all that it imports: its LLVM text, as a source of a build."""
    tree = tree or ours()
    is_users = Path(source).is_absolute()
    entry = _entry(".unit", source, Path(source).read_bytes()) if is_users else _unit_entry(source, tree)

    def current() -> dict[str, Any] | None:
        unit = _read_unit(entry)
        return unit if unit and (not is_users or _is_current(unit, tree)) else None

    unit = current()
    if unit is None:
        with _compile_lock():
            if (unit := current()) is None:
                _run_compiler(tree, {source: entry}, [])
                unit = _read_unit(entry)
    assert unit
    return generated(unit["llvm"], ".ll")


def snapshot_environment() -> dict[str, str]:
    """For a Python process that is to import the kernels as they were when this one read them."""
    path = [str(cache.keep(ours().archive, ".zip")), *map(os.path.abspath, sys.path)]
    return os.environ | {"DROPBENCH_CACHE": str(cache.folder().parent), "PYTHONPATH": os.pathsep.join(path)}


def _entry(suffix: str, *parts: bytes | str) -> Path:
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        raise InputError("NUMBA_DISABLE_JIT is set, but only compiled kernels can be timed; unset it")
    return cache.folder() / f"{cache.digest(cache.tools(), _digest_of(COMPILER, ours()), *parts)}{suffix}"


def _unit_entry(source: str, tree: Tree) -> Path:
    return Path(source) if source.endswith(".ll") else _entry(".unit", _digest_of(source, tree))


@lru_cache(maxsize=4096)
def _digest_of(source: str, tree: Tree) -> str:
    """Of a source and all that it imports, so that an edit elsewhere does not make it compile again."""
    path = Path(source)
    modules = tree.reached_from(imports_in(path.read_bytes()) if path.is_absolute() else [source])
    return cache.digest(path.name, *modules, *map(tree.text, modules))


def _read_unit(entry: Path) -> dict[str, Any] | None:
    content = cache.read(entry)
    return json.loads(content) if content else None


def _is_current(unit: Mapping[str, Any], tree: Tree) -> bool:
    """Is each file still the text that the compiler read?"""
    return all(
        Path(file).is_file() and cache.digest(Path(file).read_bytes()) == read for file, read in unit["files"].items()
    ) and all(module in tree and cache.digest(tree.text(module)) == read for module, read in unit["modules"].items())


def _compile_lock() -> AbstractContextManager[None]:
    from dropbench import locks  # Workers import this module, and never compile.

    return locks.held(cache.folder() / "compile.lock", "compiling")


def _compile_missing(entries: Mapping[Build, Path], tree: Tree) -> None:
    def missing() -> list[Build]:
        return [build for build, entry in entries.items() if cache.read(entry) is None]

    if missing():
        with _compile_lock():
            if builds := missing():
                units = {pair for build in builds for pair in zip(build.sources, build.units(), strict=True)}
                wanted = {source: unit for source, unit in units if unit.suffix == ".unit" and not cache.read(unit)}
                _compile(tree, sorted(wanted.items()), builds)


def _compile(tree: Tree, units: Sequence[tuple[str, Path]], builds: Sequence[Build]) -> None:
    """A second compiler takes a second to warm up, so it helps only with many units."""
    if len(units) < MANY_UNITS:
        _run_compiler(tree, dict(units), builds)
        return
    middle = len(units) // 2  # Neighbours by name share their helpers.
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda half: _run_compiler(tree, dict(half), []), (units[:middle], units[middle:])))
        list(threads.map(lambda half: _run_compiler(tree, {}, half), (builds[::2], builds[1::2])))


def _run_compiler(tree: Tree, units: Mapping[str, Path], builds: Sequence[Build]) -> None:
    job = {
        "tree": None if tree is ours() else cache.keep(tree.archive, ".zip"),
        "units": units,
        "builds": [(build.units(), build.exports, build.entry()) for build in builds],
    }
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", COMPILER],
            input=json.dumps(job, default=str),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMPILE_TIMEOUT_S,
            env=snapshot_environment(),
            cwd=cache.folder(),  # Away from any .numba_config.yaml, which the cache's key would miss.
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"compiling took more than {COMPILE_TIMEOUT_S} s") from None
    if process.returncode:
        lines = process.stderr.strip().splitlines() or [f"the compiler ended with status {process.returncode}"]
        raise InputError(lines[-1])
