"""The allocators that have names: what a build links for each, and what a worker must preload."""

import ctypes
import platform
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

from dropbench.errors import InputError
from dropbench.kernels.catalog.mimalloc import Mimalloc, find_mimalloc, identity_of, inside, with_steps_of_8
from dropbench.kernels.layout import PREFIX_BYTES
from dropbench.kernels.lean.installation import find_lean
from dropbench.workloads.spec import Key, Spec

_KERNELS = "dropbench.kernels"
DEFAULTS = f"{_KERNELS}.seams.defaults"


def layout_source(prefix_bytes: int) -> str:
    return f"{_KERNELS}.seams.{'prefixed' if prefix_bytes else 'bare'}"


@dataclass(frozen=True)
class Allocator:
    """As it stands, our model. The real ones follow."""

    summary: str
    library: str | None = None  # The path that the user gave.

    keys: ClassVar[dict[str, Key]] = {}
    real: ClassVar[bool] = False  # Is it the process's own, so that C code can free into it?
    prefix_bytes: ClassVar[int] = 0  # Between a small object's block and its header.

    @property
    def block_sources(self) -> tuple[str, ...]:
        return (f"{_KERNELS}.allocators.flat",)

    @property
    def sources(self) -> tuple[str, ...]:
        """To link after the strategy, in a build for workers."""
        return (*self.block_sources, layout_source(self.prefix_bytes), f"{_KERNELS}.seams.one_thread", DEFAULTS)

    @property
    def installed(self) -> bool:
        with suppress(InputError):
            self.identity()
            return True
        return False

    def preloads(self) -> list[str]:
        return []

    def identity(self) -> str:
        """Differs whenever the allocator's code does. The model's is part of the code hash."""
        return ""

    def prove(self) -> None:
        """In a worker: raise InputError unless this process really has this allocator."""


class Malloc(Allocator):
    real = True
    prefix_bytes = PREFIX_BYTES

    @property
    def block_sources(self) -> tuple[str, ...]:
        return (f"{_KERNELS}.allocators.libc",)

    def identity(self) -> str:
        return " ".join(platform.libc_ver())

    def prove(self) -> None:
        libc = ctypes.CDLL("libc.so.6")
        libc.mallinfo.restype = _MallocInfo
        before = libc.mallinfo().in_use
        block = _allocate("malloc", 1 << 16)
        if libc.mallinfo().in_use == before:
            raise InputError("another allocator has replaced glibc's malloc in this Python; use a Python without it")
        ctypes.CDLL(None).free(block)


class MimallocAsMalloc(Malloc):
    keys: ClassVar = {"library": Key(None, str, "the path of a libmimalloc.so; by default the newest installed")}
    allocating_function: ClassVar[str] = "malloc"

    @property
    def mimalloc(self) -> Mimalloc:
        return find_mimalloc(self.library)

    @property
    def block_sources(self) -> tuple[str, ...]:
        return (*super().block_sources, *self.mimalloc.steps)

    def preloads(self) -> list[str]:
        return [str(self.mimalloc.as_malloc())]

    def identity(self) -> str:
        return identity_of(self.mimalloc)

    def prove(self) -> None:
        process = ctypes.CDLL(None)
        if hasattr(process, "mi_is_in_heap_region"):
            process.mi_is_in_heap_region.restype = ctypes.c_bool
            if process.mi_is_in_heap_region(_allocate(self.allocating_function, 32)):
                return
        raise InputError("a worker could not preload mimalloc; set DROPBENCH_CACHE to a folder that may hold code")


class LeansMimalloc(MimallocAsMalloc):
    prefix_bytes = 0
    allocating_function = "mi_malloc"

    @property
    def _is_leans_own(self) -> bool:
        with suppress(InputError):
            return self.library is None and find_lean().has_mimalloc
        return False

    @property
    def mimalloc(self) -> Mimalloc:
        if self._is_leans_own:
            return inside(find_lean().runtime)
        return with_steps_of_8(find_mimalloc(self.library))

    @property
    def block_sources(self) -> tuple[str, ...]:
        return (f"{_KERNELS}.allocators.mimalloc", *self.mimalloc.steps)

    def preloads(self) -> list[str]:
        return [*(find_lean().preloads if self._is_leans_own else []), str(self.mimalloc.path)]


class _MallocInfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_int * 7), ("in_use", ctypes.c_int), ("after", ctypes.c_int * 2))


def _allocate(function: str, size: int) -> ctypes.c_void_p:
    return ctypes.c_void_p(ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)((function, ctypes.CDLL(None)))(size))


ALLOCATORS = {
    "flat": Allocator("our model of mimalloc, over one flat array"),
    "malloc": Malloc("the C library's, with a size before each small object"),
    "mimalloc": MimallocAsMalloc("mimalloc in the place of malloc, with a size before each small object"),
    "lean-mimalloc": LeansMimalloc("official Lean's heap: mimalloc 3 in steps of 8 bytes, with no size prefix"),
}


def allocator_of(text: str) -> Allocator:
    """The allocator that a spec names. Its library is not looked for until something needs it."""
    spec = Spec.parse(text)
    if spec.name.lower() not in ALLOCATORS:
        raise InputError(f"unknown allocator {spec.name!r}; choose from {', '.join(ALLOCATORS)}")
    allocator = ALLOCATORS[spec.name.lower()]
    if allocator.real and sys.platform != "linux":
        raise InputError("real allocators are supported on Linux only; use -a flat")
    library = spec.resolve(allocator.keys).get("library")
    return replace(allocator, library=library and str(Spec(library).path.absolute()))
