"""A mimalloc library: finding one, learning how it was built, and making it serve `malloc`."""

import json
import os
import subprocess
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import InputError
from dropbench.kernels.toolchain.build import generated
from dropbench.kernels.toolchain.cache import digest, keep
from dropbench.kernels.toolchain.shared import llvm_text, shared_library

_ALLOCATORS = "dropbench.kernels.allocators"
_NAMES = ("libmimalloc.so.3", "libmimalloc.so.2", "libmimalloc.so")
_INSTALL = "install it (apt install libmimalloc2.0, or conda-forge's mimalloc), or name one: -a mimalloc:library=PATH"
_MALLOC_FAMILY = (
    *("malloc", "free", "calloc", "realloc", "aligned_alloc", "memalign", "posix_memalign"),
    *("valloc", "pvalloc", "malloc_usable_size"),
)

# Run in a process of its own, since a library may crash, and cannot be unloaded. The first that loads answers.
_ASK = """
import ctypes, json, sys
for name in sys.argv[1:]:
    try:
        library = ctypes.CDLL(name)
    except OSError as error:
        print(error, file=sys.stderr)
        continue
    def file_of(symbol):
        found = (ctypes.c_char_p * 4)()
        ctypes.CDLL(None).dladdr(library[symbol], found)
        return found[0].decode()
    print(json.dumps({
        "path": file_of("mi_free"),
        "number": library.mi_version(),
        "step": 16 if all(library.mi_good_size(size) % 16 == 0 for size in range(9, 1025)) else 8,
        "replaces_malloc": file_of("malloc") == file_of("mi_free"),
        "has_thread_heaps": hasattr(library, "mi_theap_malloc_small"),
    }))
    break
"""


class Mimalloc(NamedTuple):
    origin: Path  # Where it is installed.
    path: Path  # What is loaded: a copy in the cache, which no upgrade changes under a run.
    number: int  # As mimalloc counts: 209 is 2.0.9, and 30401 is 3.4.1.
    step: int  # Between the sizes of small blocks, in bytes.
    replaces_malloc: bool
    has_thread_heaps: bool

    @property
    def version(self) -> str:
        base = 100 if self.number >= 10_000 else 10
        return f"{self.number // base**2}.{self.number // base % base}.{self.number % base}"

    @property
    def steps(self) -> tuple[str, ...]:
        """The source, if any, that tells a strategy how this library rounds sizes."""
        return (f"{_ALLOCATORS}.steps_of_16",) if self.step == 16 else ()

    @property
    def fastest_sources(self) -> tuple[str, ...]:
        """For a library to preload. Workers cannot load these, since they keep a heap for each thread."""
        cached = (f"{_ALLOCATORS}.cached_heap",) if self.has_thread_heaps else ()
        return (*cached, f"{_ALLOCATORS}.mimalloc", *self.steps)

    def as_malloc(self) -> Path:
        """A library that makes this one serve `malloc` in any process that preloads it."""
        if self.replaces_malloc and not self.has_thread_heaps:
            return self.path
        always = "define i64 @dropbench_server(i64 %slot, i64 %ours, i64 %name) alwaysinline { ret i64 %ours }"
        source, exports = malloc_family()
        return shared_library([source, generated(always, ".ll"), *self.fastest_sources], exports, needs=self.path)


def malloc_family() -> tuple[str, dict[str, str]]:
    """A source that defines `malloc` and its kin, and their symbols. Each calls what `dropbench_server` gives it."""
    lines = ["declare i64 @dropbench_server(i64, i64, i64)"]
    for name in _MALLOC_FAMILY:
        ours = "dropbench_allocate_block" if name == "malloc" else f"mi_{name}"
        lines += [
            llvm_text(f"name_of_{name}", name.encode()),
            f"""@server_of_{name} = internal global i64 0
            declare i64 @{ours}(i64) nonlazybind
            define i64 @dropbench_{name}(i64 %a, i64 %b, i64 %c) nounwind align 16 {{
                %server = call i64 @dropbench_server(i64 ptrtoint (ptr @server_of_{name} to i64),
                    i64 ptrtoint (ptr @{ours} to i64), i64 ptrtoint (ptr @name_of_{name} to i64))
                %function = inttoptr i64 %server to ptr
                %result = tail call i64 %function(i64 %a, i64 %b, i64 %c)
                ret i64 %result
            }}""",
        ]
    return generated("\n".join(lines), ".ll"), {name: f"dropbench_{name}" for name in _MALLOC_FAMILY}


@cache
def find_mimalloc(library: str | None = None) -> Mimalloc:
    """The library at this path, or else the newest that the loader or the active conda environment has."""
    folders = filter(None, [os.environ.get("CONDA_PREFIX"), sys.prefix])
    places = ["", *(f"{folder}/lib/" for folder in folders)]
    found = describe([library] if library else [place + name for name in _NAMES for place in places])
    return found._replace(path=keep(found.origin.read_bytes(), ".so"))


@cache
def inside(runtime: Path) -> Mimalloc:
    """The one that is linked into an official Lean."""
    return describe([str(runtime)])


@cache
def identity_of(mimalloc: Mimalloc) -> str:
    return f"{mimalloc.version} ({digest(mimalloc.path.read_bytes())[:8]})"


def describe(candidates: list[str]) -> Mimalloc:
    asked = subprocess.run([sys.executable, "-ISc", _ASK, *candidates], capture_output=True, text=True)
    if asked.returncode or not asked.stdout:
        if len(candidates) > 1:
            raise InputError(f"mimalloc is not installed; {_INSTALL}")
        cause = asked.stderr.strip().rpartition("\n")[2].removeprefix("AttributeError: ") or "it crashed in loading"
        raise InputError(f"{candidates[0]} is no mimalloc that loads here ({cause}); name a libmimalloc.so")
    facts = json.loads(asked.stdout)
    path = Path(facts.pop("path")).resolve()
    return Mimalloc(path, path, **facts)


@cache
def with_steps_of_8(mimalloc: Mimalloc) -> Mimalloc:
    """A copy that sizes its blocks as a build with MI_MAX_ALIGN_SIZE=8 does.

    The two builds differ in one line of `mi_bin`, which rounds a size in words up to an even number: `x + 1 & -2`.
    The copy has `x + 0 & -1` there, and is asked again what it does.
    """
    from iced_x86 import Decoder, Mnemonic

    from dropbench.kernels.toolchain.binary import Elf

    if mimalloc.step == 8:
        return mimalloc
    elf = Elf(mimalloc.path)
    data = bytearray(elf.data)
    if (function := elf.function("mi_bin")) and not mimalloc.replaces_malloc:
        code = Decoder(64, elf.read(*function), ip=next(elf.file.address_offsets(function.offset)))
        for add, mask in pairwise(code):
            constants = data[add.next_ip - 1], data[mask.next_ip - 1]  # Each instruction's last byte.
            if (add.mnemonic, mask.mnemonic) == (Mnemonic.LEA, Mnemonic.AND) and constants == (1, 0xFE):
                data[add.next_ip - 1], data[mask.next_ip - 1] = 0, 0xFF
    copy = describe([str(keep(bytes(data), ".so"))])
    if copy.step != 8:
        raise InputError(
            f"{mimalloc.origin} cannot be made to use steps of 8 bytes, as official Lean's does; name conda-forge's "
            "mimalloc 3.4, or one built with -DMI_MAX_ALIGN_SIZE=8, by -a lean-mimalloc:library=PATH"
        )
    return copy._replace(origin=mimalloc.origin)
