"""Source trees: the text of dropbench's kernels and workloads at one moment, which is all that a compiler reads."""

import io
import re
import zipfile
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path

import dropbench
from dropbench import kernels, workloads

_IMPORT = re.compile(rb"\bfrom\s+(dropbench[\w.]*)\s+import\s+(\([^)]*\)|.*)|\bimport\s+(dropbench[\w.]*)")


class Tree:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        """Files are named as Python finds them, like `dropbench/kernels/objects.py`."""
        self.files = dict(sorted({**files, "dropbench/__init__.py": b""}.items()))
        self._names = {
            name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): name for name in self.files
        }

    def __contains__(self, module: str) -> bool:
        return module in self._names

    def text(self, module: str) -> bytes:
        return self.files[self._names[module]]

    def reached_from(self, modules: Iterable[str]) -> list[str]:
        """These modules, and all others of the tree that they import, however indirectly."""
        reached: set[str] = set()
        waiting = list(modules)
        while waiting:
            if (module := waiting.pop()) in self and module not in reached:
                reached.add(module)
                waiting += module.rpartition(".")[0], *imports_in(self.text(module))
        return sorted(reached)

    @cached_property
    def archive(self) -> bytes:
        """The tree as a zip file, from which Python can import."""
        return zipped(self.files)


@cache
def imports_in(text: bytes) -> tuple[str, ...]:
    """Every name that could be a module of ours which this source imports."""
    names = []
    for package, members, module in _IMPORT.findall(text):
        names += [package or module, *(package + b"." + member for member in re.findall(rb"\w+", members))]
    return tuple(name.decode() for name in names)


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Equal files give equal bytes, since no date is written."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


@cache
def ours() -> Tree:
    """The installed sources. They are read once in a process, so an edit never reaches a run that has begun."""
    files = {f"dropbench/{path.name}": path for path in Path(dropbench.__path__[0]).glob("[!.]*.py")}
    for package in (kernels, workloads):
        root = Path(package.__path__[0])
        files |= {f"dropbench/{path.relative_to(root.parent)}": path for path in root.rglob("[!.]*.py")}
    return Tree({name: path.read_bytes() for name, path in files.items()})
