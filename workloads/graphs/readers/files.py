"""Which reader takes which file, and the errors that all of them share."""

import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import InputError
from dropbench.workloads.graphs.graph import Graph
from dropbench.workloads.graphs.readers import olean, olean_files, saved


class Reader(NamedTuple):
    read: Callable[[Path], Graph]  # The graph is not yet checked.
    input_bytes: Callable[[Path], int]
    least_object_bytes: int


def _read_edge_list(path: Path) -> Graph:
    from dropbench.workloads.graphs.readers.edge_list import read_edge_list  # No other reader waits for pandas.

    return read_edge_list(path)


def _total_bytes(paths: Sequence[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


# Lean stores no object without a body. Past a few thousand objects, an id and its separator need 4 bytes.
_MODULE = Reader(olean.read_module, lambda path: _total_bytes(olean_files.parts_up_to(path)), 16)
_FOLDER = Reader(olean.read_folder, lambda path: _total_bytes(olean_files.modules_in(path)), 16)
_EDGE_LIST = Reader(_read_edge_list, lambda path: _total_bytes([path]), 4)
READERS = {
    ".olean": _MODULE,
    ".olean.server": _MODULE,
    ".olean.private": _MODULE,
    ".csv": _EDGE_LIST,
    ".tsv": _EDGE_LIST,
    ".txt": _EDGE_LIST,
    ".npz": Reader(saved.read_saved, saved.unpacked_bytes, 21),  # A tag, size, count and offset.
}


def read_graph(path: Path) -> Graph:
    """The checked graph in a file, or in a folder of .olean files."""
    with _reading(path) as reader:
        graph = reader.read(path)
    try:
        graph.check()
    except InputError as error:
        raise InputError(f"{path}: {error}; correct the file, or write it again") from None
    return graph


def estimate_objects(path: Path) -> int:
    """An upper estimate from sizes alone, by which to refuse a heap too large to read."""
    with _reading(path) as reader:
        return reader.input_bytes(path) // reader.least_object_bytes


@contextmanager
def _reading(path: Path) -> Iterator[Reader]:
    try:
        yield _reader(path)
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename or path}: {error.strerror}; check the path and its permissions"
        ) from None
    except MemoryError:
        raise InputError(f"{path} describes more than fits in memory; use a smaller heap") from None


def _reader(path: Path) -> Reader:
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        return _FOLDER
    if not stat.S_ISREG(mode):  # A pipe can be read only once, and may never end.
        raise InputError(f"{path} is not a regular file; save its contents to one")
    for suffix, reader in READERS.items():
        if path.name.lower().endswith(suffix):
            return reader
    raise InputError(f"cannot tell the format of {path} from its name; use one of {', '.join(READERS)}")
