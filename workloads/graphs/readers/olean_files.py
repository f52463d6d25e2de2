"""The outside of .olean files: their headers, and which files belong together."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropbench.errors import InputError

MAGIC = b"olean"
UNVERSIONED_MAGIC = b"oleanfile!"
PARTS = (".olean", ".olean.server", ".olean.private")  # Each may point into those before it.
REMEDY = "rebuild the file, or copy it again"


class Header(NamedTuple):
    """Where a version of the format keeps things, in bytes. The objects follow the root pointer."""

    base_at: int
    root_at: int
    length_at: int | None = None  # Without a length, the objects run to the end of the file.


HEADERS = {1: Header(48, 56), 2: Header(80, 88), 3: Header(80, 96, length_at=88), 4: Header(80, 96, length_at=88)}


@dataclass(frozen=True, eq=False)
class Region:
    """The objects of one file, not yet told apart."""

    path: Path
    base: int  # A pointer is this address plus an offset in the file.
    root: int
    first_byte: int  # The offset of `words` in the file.
    words: NDArray[np.int64]


def damaged(path: Path, offset: int, cause: str, remedy: str = REMEDY) -> InputError:
    return InputError(f"{path}, byte {offset}: {cause}; {remedy}")


def read_region(path: Path) -> Region:
    data = path.read_bytes()
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise InputError(f"{path}, byte 0: starts with {data[:8]!r}, not {MAGIC!r}; name a file that Lean 4 compiled")
    if data.startswith(UNVERSIONED_MAGIC):
        raise InputError(
            f"{path} is from an early Lean, whose .olean files had no version number yet; "
            "build the module with a newer Lean"
        )

    def number(offset: int, size: int = 8) -> int:
        if offset + size > len(data):
            raise damaged(path, len(data), "the file is cut off inside its header")
        return int.from_bytes(data[offset : offset + size], "little")

    version = number(len(MAGIC), size=1)
    if version not in HEADERS:
        raise InputError(
            f"{path}, byte {len(MAGIC)}: .olean version {version} is not supported; "
            f"use a Lean that writes one of versions {min(HEADERS)} to {max(HEADERS)}"
        )
    header = HEADERS[version]
    base, root, first = number(header.base_at), number(header.root_at), header.root_at + 8
    end = len(data) if header.length_at is None else header.root_at + number(header.length_at)
    if base % 8 or base >= 2**62:
        raise damaged(path, header.base_at, f"{base:#x} cannot be a base address")
    if root % 8 or root >= 2**62:
        raise damaged(path, header.root_at, f"the root, {root:#x}, is no pointer to an object")
    if end < first:
        raise damaged(path, header.length_at or 0, "the data's length leaves no room for a root")
    if end > len(data) or end % 8 or root - base >= end:
        raise damaged(path, min(end, len(data)), "the file is cut off before its last object ends")
    return Region(path, base, root, first, np.frombuffer(data, "<i8", (end - first) // 8, first))


def parts_up_to(path: Path) -> list[Path]:
    """The named part of a module, after those that it may point into."""
    index, suffix = next((i, part) for i, part in enumerate(PARTS) if path.name.lower().endswith(part))
    module = path.name[: len(path.name) - len(suffix) + len(PARTS[0])]
    spell = str.upper if path.suffix.isupper() else str.lower
    earlier = [path.with_name(module + spell(part.removeprefix(PARTS[0]))) for part in PARTS[:index]]
    for part in earlier:
        if not part.is_file():
            raise InputError(f"{path} points into {part.name}, which is missing; put it in the same folder")
    return [*earlier, path]


def modules_in(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() == PARTS[0] and path.is_file())
    if not paths:
        raise InputError(f"{folder} holds no .olean file; name a built Lean library, or a single file")
    return paths
