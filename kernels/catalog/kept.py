"""A strategy's machine code, kept under its digest so that a later run can time it again.

Kept code is a zip file of `facts.json` and the files that it names. It runs as it is, whatever has
become of its sources and of the compiler. It is only ever loaded from the user's own cache.
"""

import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from dropbench.errors import InputError
from dropbench.kernels.catalog import builds, native
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.layout import State
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.binary import machine_digest
from dropbench.kernels.toolchain.build import translated
from dropbench.kernels.toolchain.tree import zipped

_FACTS = ("summary", "parameter", "is_bound", "recycles", "symbol")
_STATE = {word.name: word.value for word in State}


def keep(strategy: Strategy, allocator: str, also_timed: str = "", attachments: Mapping[str, bytes] = {}) -> str:
    """Put a strategy's code for this allocator in the cache, and give the digest of all that is timed of it.

    A subject that times code of its own passes the digest of that, and the files that it needs to run it again.
    """
    strategy = builds.built(strategy, allocator)
    files = {f"code/{name}": cache.read(entry) or b"" for name, entry in strategy.code.items()}
    timed = [files["code/timed"]] if strategy.source else []
    libraries = [] if strategy.is_lean else [Path(each) for each in (strategy.library, *strategy.helpers) if each]
    places = [str(library.relative_to(cache.folder())) for library in libraries]
    files |= {f"library/{place}": library.read_bytes() for place, library in zip(places, libraries, strict=True)}
    timed += (files[f"library/{place}"] for place in places)
    digest = cache.digest(*map(machine_digest, timed), strategy.symbol, str(strategy.parameter), also_timed)

    if source := strategy.source:
        files["source.ll"] = Path(source if source.endswith(".ll") else translated(source)).read_bytes()
    facts = {name: getattr(strategy, name) for name in _FACTS} | {
        "libraries": places,
        "prefix_bytes": allocator_of(allocator).prefix_bytes,
        "needs_lean": bool(strategy.runtime),
        "state": _STATE,
    }
    files |= {f"attached/{name}": content for name, content in attachments.items()}
    cache.put(_entry(digest), zipped({"facts.json": json.dumps(facts).encode(), **files}))
    return digest


def has(digest: str) -> bool:
    """Can this code run from the user's cache?"""
    try:
        _read(_entry(digest))
    except InputError:
        return False
    return True


def save(digest: str, folder: Path) -> None:
    """Copy kept code from the cache into a folder, as DIGEST.zip."""
    folder.mkdir(parents=True, exist_ok=True)
    cache.put(folder / f"{digest}.zip", zipped(_read(_entry(digest))))


def restore(digest: str, folder: Path) -> None:
    """Copy saved code back into the cache, from where it may be run. Whoever calls this trusts the folder."""
    cache.put(_entry(digest), zipped(_read(folder / f"{digest}.zip")))


def strategy_of(digest: str) -> Strategy:
    files = _read(_entry(digest))
    facts = json.loads(files["facts.json"])
    strategy = Strategy(**{name: facts[name] for name in _FACTS})._replace(
        source=str(cache.keep(files["source.ll"], ".ll")) if "source.ll" in files else None,
        code={name: cache.keep_entry(code) for name, code in _within("code/", files).items()},
    )
    if facts["libraries"]:
        folder = cache.keep_folder(_within("library/", files))
        library, *helpers = (str(folder / place) for place in facts["libraries"])
        libraries = {facts["prefix_bytes"]: library}
        strategy = strategy._replace(path=Path(library), libraries=libraries, helpers=tuple(helpers))
    return native.with_runtime(strategy) if facts["needs_lean"] else strategy


def attachments_of(digest: str) -> dict[str, bytes]:
    return _within("attached/", _read(_entry(digest)))


def _within(folder: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name.removeprefix(folder): content for name, content in files.items() if name.startswith(folder)}


def _entry(digest: str) -> Path:
    if not re.fullmatch("[0-9a-f]{16}", digest):
        raise InputError(f"{digest!r} is no digest of kept code")
    return cache.folder() / f"kept_{digest}.zip"


def _read(path: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        state = json.loads(files["facts.json"])["state"]
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, EOFError, NotImplementedError):
        raise InputError(f"the kept code {path} is missing or damaged") from None
    if any(".." in Path(name).parts or "//" in name for name in files):
        raise InputError(f"the kept code {path} is damaged")
    if any(_STATE.get(word) != place for word, place in state.items() if word != State.WORDS.name):
        raise InputError(f"the kept code {path} was compiled for another layout of the heap")
    return files
