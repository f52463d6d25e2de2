"""Any graph as one .npz file. Every later release must open what this one writes."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from dropbench.errors import InputError
from dropbench.files import replacing
from dropbench.workloads.graphs.graph import ARRAY_TYPES, Graph

FORMAT = 2  # It added `addresses` to format 1.
SUFFIX = ".npz"

# All that zipfile, NumPy and json raise for damaged contents.
_DAMAGE = (zipfile.BadZipFile, zlib.error, TokenError, SyntaxError, ValueError, EOFError, RuntimeError)


def save_graph(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Write `graph` to a .npz file, whole or not at all. Any command takes that file as a workload."""
    path = Path(path)
    if path.suffix.lower() != SUFFIX:
        raise InputError(f"cannot save a graph as {path}; give it a name that ends in {SUFFIX}")
    graph.check()
    arrays: dict[str, Any] = graph.arrays()
    if graph.addresses is not None:
        arrays["addresses"] = graph.addresses
    if graph.ids is not None and graph.ids.dtype.kind in "iu":
        arrays["ids"] = graph.ids
    elif graph.ids is not None:  # NumPy would pickle these, or pad each to the longest.
        arrays["ids_json"] = np.frombuffer(json.dumps(graph.ids.tolist()).encode(), np.uint8)
    arrays["dropbench_format"] = FORMAT  # Last, to vouch for what precedes it.

    try:
        # NumPy's own `savez_compressed` has no choice of level, and is several times slower.
        with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None


def read_saved(path: Path) -> Graph:
    with _opened(path) as archive:
        if "dropbench_format" not in archive:
            raise InputError(f"{path} holds arrays, but no graph; write it with dropbench.save_graph")
        version = archive["dropbench_format"].tolist()
        if version not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} is in graph format {version!r}, and this release reads up to {FORMAT}; upgrade dropbench"
            )
        if strays := set(archive) - {*ARRAY_TYPES, "ids", "ids_json", "addresses", "dropbench_format"}:
            raise ValueError(f"{min(strays)!r} is no part of a graph")
        arrays = {name: _array(archive, name, dtype) for name, dtype in ARRAY_TYPES.items()}
        addresses = _array(archive, "addresses", np.int64) if "addresses" in archive else None
        return Graph(**arrays, ids=_ids(archive), addresses=addresses)


def unpacked_bytes(path: Path) -> int:
    """The size of the arrays, before they were compressed."""
    with _opened(path) as archive:
        return sum(member.file_size for member in archive.zip.infolist()) if archive.zip else 0


@contextmanager
def _opened(path: Path) -> Iterator[NpzFile]:
    with path.open("rb") as file:
        try:
            with NpzFile(file, allow_pickle=False) as archive:
                yield archive
        except InputError:
            raise
        except (OSError, *_DAMAGE) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{path} is cut off, damaged or no graph ({cause}); save it again") from None


def _array(archive: NpzFile, name: str, dtype: type[Any]) -> NDArray[Any]:
    array = archive.get(name)
    if not isinstance(array, np.ndarray) or array.ndim != 1 or not np.issubdtype(array.dtype, np.integer):
        raise ValueError(f"it needs a flat array of integers called {name!r}")
    converted = array.astype(dtype, copy=False)
    if converted is not array and not np.array_equal(converted, array):
        raise ValueError(f"{name!r} has values that do not fit {dtype.__name__}")
    return converted


def _ids(archive: NpzFile) -> NDArray[Any] | None:
    if "ids" in archive:
        return _array(archive, "ids", np.uint64 if archive["ids"].dtype.kind == "u" else np.int64)
    if "ids_json" in archive:
        ids = json.loads(_array(archive, "ids_json", np.uint8).tobytes())
        if not isinstance(ids, list):
            raise ValueError("'ids_json' is no list")
        return np.fromiter(ids, object, len(ids))
    return None
