"""Importing a user's file, and noting the very bytes that were read of it and of its helpers."""

import importlib.util
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from dropbench.kernels.toolchain.cache import digest


class _Loader(SourceFileLoader):
    """Reads a file once, and passes over any compiled copy, which may be of other text."""

    def __init__(self, name: str, path: str, read: dict[str, str]) -> None:
        super().__init__(name, path)
        self._read = read

    def get_code(self, _name: str | None) -> CodeType:
        text = Path(self.path).read_bytes()
        self._read[self.path] = digest(text)
        return compile(text, self.path, "exec", dont_inherit=True)


class _Finder:
    """Looks beside the user's file first, so that an old revision gets its own helpers."""

    def __init__(self, folder: Path, read: dict[str, str]) -> None:
        self._folder, self._read = folder, read

    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] in (*sys.stdlib_module_names, "dropbench", "numba", "numpy", "llvmlite"):
            return None
        spec = PathFinder.find_spec(name, path or [str(self._folder), *sys.path])
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self._read)
        return spec


@contextmanager
def imported(path: Path, read: dict[str, str]) -> Iterator[ModuleType]:
    """The file as a module. `read` gets the digest of each file that it took, and all are forgotten afterwards."""
    name, finder, search_path = f"source_{digest(str(path))}", _Finder(path.parent, read), sys.path.copy()
    loader = _Loader(name, str(path), read)
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.meta_path.insert(0, finder)
    try:
        loader.exec_module(module)
        yield module
    finally:
        sys.meta_path.remove(finder)
        sys.path[:] = search_path
        for name in [name for name, each in sys.modules.items() if getattr(each, "__file__", None) in read]:
            del sys.modules[name]
