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
    memory_bytes: Callable[[Path], int]  # About the most that reading and checking it takes.


def _read_edge_list(path: Path) -> Graph:
    from dropbench.workloads.graphs.readers.edge_list import read_edge_list  # No other reader waits for pandas.

    return read_edge_list(path)


def _total_bytes(paths: Sequence[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def _edge_list_memory(path: Path) -> int:
    with path.open("rb") as file:
        rows = sum(chunk.count(b"\n") for chunk in iter(lambda: file.read(1 << 20), b""))
    return 300 * rows + 12 * path.stat().st_size


# The factors are measured peaks, with a margin. A folder is read a few files at a time.
_MODULE = Reader(olean.read_module, lambda path: 12 * _total_bytes(olean_files.parts_up_to(path)))
_FOLDER = Reader(olean.read_folder, lambda path: 4 * _total_bytes(olean_files.modules_in(path)))
_EDGE_LIST = Reader(_read_edge_list, _edge_list_memory)
READERS = {
    ".olean": _MODULE,
    ".olean.server": _MODULE,
    ".olean.private": _MODULE,
    ".csv": _EDGE_LIST,
    ".tsv": _EDGE_LIST,
    ".txt": _EDGE_LIST,
    ".npz": Reader(saved.read_saved, lambda path: 5 * saved.unpacked_bytes(path)),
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


def memory_to_read(path: Path) -> int:
    """An estimate in bytes, by which to refuse a file too large to read."""
    with _reading(path) as reader:
        return reader.memory_bytes(path)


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
