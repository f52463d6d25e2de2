"""A strategy's files as they were at a git revision. They are read from git's objects, never from a checkout."""

import io
import os
import re
import subprocess
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path, PurePosixPath

from dropbench.errors import InputError
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.tree import Tree, ours

_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inc", ".def")
_LAYOUT = "dropbench.kernels.layout"


class Absent(InputError):
    """Git holds no such strategy at that revision."""


def commit_of(path: Path | None, revision: str) -> str:
    """The full name of a revision, in the repository that holds this file."""
    root = _root_of(path)
    found = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if not found:
        raise InputError(f"the repository {root} has no revision {revision!r}; name a commit, or fetch it first")
    return found.decode().strip()


def as_of(strategy: Strategy, revision: str) -> tuple[Strategy, Tree | None]:
    """The strategy with its old file, and our own sources as they were then, if they are in the same repository."""
    assert strategy.path
    root, commit = _root_of(strategy.path), commit_of(strategy.path, revision)
    own = PurePosixPath((strategy.path.parent.resolve() / strategy.path.name).relative_to(root))
    absent = Absent(f"{own} did not exist at revision {revision}")
    is_our_clone = root == Path(__file__).resolve().parents[2]
    tree = _tree_at(root, commit, revision) if is_our_clone and strategy.source else None

    if strategy.source and not Path(strategy.source).is_absolute():
        name = strategy.source.removesuffix(".loop")  # A strategy is one file, or a folder with a loop.py.
        module = next((module for module in (f"{name}.loop", name) if tree and module in tree), None)
        if module is None:
            raise absent
        return strategy._replace(source=module), tree

    def may_be_needed(file: PurePosixPath) -> bool:
        if strategy.source:
            return file.suffix == ".py"
        return file.suffix in _HEADERS or (file.suffix == own.suffix and file.is_relative_to(own.parent))

    files = _files_at(root, commit, may_be_needed)
    if str(own) not in files:
        raise absent
    path = cache.keep_folder(files) / own
    return strategy._replace(path=path, source=strategy.source and str(path)), tree


def _tree_at(root: Path, commit: str, revision: str) -> Tree:
    files = _files_at(
        root, commit, lambda file: file.suffix == ".py" and file.parts[0] in ("dropbench", "kernels", "workloads")
    )
    tree = Tree({f"dropbench/{name.removeprefix('dropbench/')}": text for name, text in files.items()})
    if _LAYOUT not in tree:
        raise InputError(f"revision {revision} cannot run on today's heap, since it has no kernels/layout.py")
    then, now = _constants(tree), _constants(ours())
    loops = tree.reached_from(["dropbench.kernels.objects", "dropbench.kernels.strategies.floor"])
    used = set(re.findall(r"[A-Z_]+", "".join(tree.text(module).decode() for module in loops if module != _LAYOUT)))
    for (group, name), value in then.items():
        if name in used and now.get((group, name), value) != value:
            raise InputError(f"revision {revision} cannot run on today's heap, since {name} in layout.py has changed")
    return tree


def _constants(tree: Tree) -> dict[tuple[str, str], int]:
    """What native code and the heap must agree on, by the name of its enumeration, if any, and its own."""
    names: dict[str, object] = {}
    exec(tree.text(_LAYOUT), names)
    groups = [each for each in names.values() if isinstance(each, type) and issubclass(each, IntEnum)]
    members = {(group.__name__, member.name): member.value for group in groups for member in group}
    return members | {("", name): value for name, value in names.items() if isinstance(value, int)}


def _root_of(path: Path | None) -> Path:
    top = _git(path.parent, "rev-parse", "--show-toplevel") if path else None
    if not top:
        raise Absent(f"{path or 'the installed Lean'} is in no git repository, so it has no earlier revision")
    return Path(os.fsdecode(top).removesuffix("\n"))


def _files_at(root: Path, commit: str, wanted: Callable[[PurePosixPath], bool]) -> dict[str, bytes]:
    rows = [row.split(b"\t", 1) for row in (_git(root, "ls-tree", "-rz", commit) or b"").split(b"\0") if row]
    blobs = {os.fsdecode(name): facts.split()[2] for facts, name in rows if facts.startswith(b"100")}
    blobs = {name: blob for name, blob in blobs.items() if wanted(PurePosixPath(name))}
    stream = io.BytesIO(_git(root, "cat-file", "--batch", given=b"\n".join(blobs.values())) or b"")
    files = {}
    for name in blobs:
        header = stream.readline().split()
        if len(header) != 3:
            raise InputError(f"the repository {root} lacks {name} at {commit}; fetch that commit in full")
        files[name] = stream.read(int(header[2]) + 1)[:-1]
    return files


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    try:
        ran = subprocess.run(["git", "-C", folder, *arguments], input=given, capture_output=True)
    except FileNotFoundError:
        raise InputError("reading a revision needs git, which is not on PATH; install it") from None
    return None if ran.returncode else ran.stdout
