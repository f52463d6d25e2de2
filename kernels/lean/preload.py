"""The library that puts a strategy and an allocator into an unmodified Lean, by LD_PRELOAD.

Lean's runtime calls its own functions directly, so preloading another of the same name does nothing. The library
recognizes the runtime when it loads, and writes a jump over the loop's entry. Any other process it leaves alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dropbench.errors import InputError
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.allocators import DEFAULTS, Allocator, MimallocAsMalloc, layout_source
from dropbench.kernels.catalog.mimalloc import Mimalloc, malloc_family
from dropbench.kernels.catalog.strategies import Strategy
from dropbench.kernels.layout import PREFIX_BYTES
from dropbench.kernels.lean.edits import Edits
from dropbench.kernels.lean.runtimes import Runtime
from dropbench.kernels.process_layout import Process
from dropbench.kernels.toolchain.build import generated
from dropbench.kernels.toolchain.shared import shared_library

_INSIDE, _ALLOCATORS = "dropbench.kernels.runtime.lean", "dropbench.kernels.allocators"
HOOKS, THREADS = f"{_INSIDE}.hooks", f"{_INSIDE}.threads"
_HOOKED = ("malloc", "new", "free_sized", "free_object")


@dataclass
class Payload:
    """What a library brings into a Lean process, beyond an allocator."""

    sources: list[str] = field(default_factory=list)
    # The body of `void dropbench_loop(i64 %root)` in LLVM, and what that needs declared. With none, Lean's loop stays.
    loop: str = ""
    declarations: str = ""
    recycles: bool = False
    c_files: Sequence[Path] = ()  # A user's libraries to load. The last has the loop, under this name.
    c_symbol: str = ""
    exports: dict[str, str] = field(default_factory=dict)  # The symbol behind each name that the process may call.
    starts: Sequence[str] = ()  # Symbols to call at load, in every process, once its runtime has been edited.


def scout() -> Path:
    """A library that knows no runtime, and so only notes which files each process has loaded."""
    return library_of(Payload(), None, [])


def preload(strategy: Strategy | None, allocator: Allocator | None, runtimes: Sequence[Runtime]) -> Path | None:
    """The library for one arm of a command. With no runtimes, the allocator applies to every process."""
    if runtimes:
        return library_of(payload_of(strategy, runtimes), replacement(allocator, runtimes), runtimes)
    mimalloc = replacement(allocator, [])
    return mimalloc.as_malloc() if mimalloc else None


def payload_of(strategy: Strategy | None, runtimes: Sequence[Runtime]) -> Payload:
    if strategy is None or strategy.is_lean:
        return Payload()
    if strategy.is_bound:
        raise InputError("a bound cannot free a program's objects; choose a strategy")
    arguments = f"(i64 %root, i64 {strategy.parameter})"
    if strategy.source:
        loop, declaration = f"tail call void @dropbench_drop{arguments}", "declare void @dropbench_drop(i64, i64)"
        return Payload([strategy.source], loop, declaration, strategy.recycles)
    library = strategy.libraries[0 if _has_mimalloc(runtimes) else PREFIX_BYTES]
    if isinstance(library, InputError):
        raise library
    loop = f"""%drop = load ptr, ptr getelementptr (i64, ptr @dropbench_process, i64 {Process.C_LOOP})
        tail call void %drop{arguments}"""
    files = [*map(Path, strategy.helpers), Path(library)]
    return Payload([], loop, "@dropbench_process = external global i64", c_files=files, c_symbol=strategy.symbol)


def replacement(allocator: Allocator | None, runtimes: Sequence[Runtime]) -> Mimalloc | None:
    """The mimalloc that must take the place of `malloc` for these runtimes to have this allocator, if any must."""
    if allocator is None:
        return None
    if _has_mimalloc(runtimes):
        if not isinstance(allocator, MimallocAsMalloc) or allocator.library:
            raise InputError(f"{runtimes[0].path} has mimalloc built in, and can use no other; leave out -a")
        return None
    if not allocator.prefix_bytes:
        raise InputError("that allocator cannot serve a command that calls malloc; use -a malloc or -a mimalloc")
    return allocator.mimalloc if isinstance(allocator, MimallocAsMalloc) else None


def library_of(payload: Payload, mimalloc: Mimalloc | None, runtimes: Sequence[Runtime]) -> Path:
    sources = [generated(_glue(payload, mimalloc, runtimes), ".ll"), *payload.sources]
    sources += [f"{_INSIDE}.install", f"{_INSIDE}.recognize", HOOKS]
    exports = dict(payload.exports)
    if payload.recycles:
        sources.append(THREADS)
        exports["pthread_create"] = "dropbench_create_thread"
    if mimalloc:
        family, names = malloc_family()
        sources += [family, f"{_INSIDE}.lean_only", *mimalloc.fastest_sources]
        exports |= names
    sources += surroundings(has_mimalloc=_has_mimalloc(runtimes))
    return shared_library(sources, exports, "dropbench_start", needs=mimalloc.path if mimalloc else None)


def surroundings(*, has_mimalloc: bool) -> list[str]:
    """The last sources of a build for inside Lean: its allocator and layout, and its own loop for the rare kinds."""
    allocator, prefix_bytes = ("mimalloc", 0) if has_mimalloc else ("libc", PREFIX_BYTES)
    return [f"{_ALLOCATORS}.{allocator}", layout_source(prefix_bytes), builds.HAND_BACK, builds.NO_PROBES, DEFAULTS]


def _has_mimalloc(runtimes: Sequence[Runtime]) -> bool:
    if len(kinds := {runtime.has_mimalloc for runtime in runtimes}) > 1:
        raise InputError("the command runs one Lean with mimalloc built in and one without; time them apart")
    return True in kinds


def _borrowed(payload: Payload, runtimes: Sequence[Runtime]) -> list[str]:
    """The functions of a runtime's own mimalloc that the payload calls."""
    if not (_has_mimalloc(runtimes) and payload.sources):
        return []
    return ["mi_free", "mi_malloc", "mi_usable_size"] if payload.recycles else ["mi_free"]


def _edits(payload: Payload, mimalloc: Mimalloc | None, runtime: Runtime, name: str) -> Edits:
    edits = Edits(runtime, name)
    for function in _borrowed(payload, [runtime]):
        edits.lend(function, f"address_of_{function}")
    if payload.loop:
        edits.replace_loop("dropbench_loop", "address_of___real_lean_dec_ref_cold")
    if payload.c_files:
        edits.open(payload.c_files, payload.c_symbol)
    if payload.recycles:
        edits.divert("lean_free_object", "dropbench_hook_free_object")
    if runtime.has_mimalloc:
        if payload.recycles and runtime.elf.function("lean_alloc_small_object_core"):
            raise InputError(f"{runtime.path} allocates in line, past any strategy; choose one that only frees")
        if payload.recycles:
            edits.divert("mi_malloc_small", "dropbench_hook_malloc")
    elif payload.recycles or mimalloc:  # Lean's own loop gets these too, so that it has its allocator at its best.
        edits.rebind("malloc", "dropbench_hook_malloc")
        edits.rebind("_Znwm", "dropbench_hook_new")
        edits.rebind("_ZdlPvm", "dropbench_hook_free_sized")
        if mimalloc:
            edits.rebind("free", "mi_free")
        if payload.recycles:
            edits.divert("free_sized", "dropbench_hook_free_sized")
    return edits


def _glue(payload: Payload, mimalloc: Mimalloc | None, runtimes: Sequence[Runtime]) -> str:
    """The LLVM that joins the parts: the rows for each runtime, the loop's entry, and calls back into the runtime."""
    names = [f"edits_{number}" for number in range(len(runtimes))]
    parts = [_edits(payload, mimalloc, *each).llvm() for each in zip(runtimes, names, strict=True)]
    parts += (f"declare void @dropbench_hook_{name}()" for name in _HOOKED)
    parts += ["declare void @mi_free(i64) nonlazybind"] if mimalloc else []
    for function in ["__real_lean_dec_ref_cold", *_borrowed(payload, runtimes)]:
        parts.append(f"""
            @address_of_{function} = internal global ptr null
            define i64 @{function}(i64 %argument) nounwind {{
                %function = load ptr, ptr @address_of_{function}
                %result = tail call i64 %function(i64 %argument)
                ret i64 %result
            }}""")
    starts = ["dropbench_install", *payload.starts]
    parts += (f"declare void @{start}()" for start in starts)
    entries = ", ".join([*(f"ptr @{name}" for name in names), "ptr null"])
    calls = " ".join(f"call void @{start}()" for start in starts)
    parts.append(f"""
        @dropbench_runtimes = constant [{len(names) + 1} x ptr] [{entries}]
        define void @dropbench_start() nounwind {{ {calls} ret void }}
        {payload.declarations}
        define void @dropbench_loop(i64 %root) nounwind noinline align 64 {{
            {payload.loop}
            ret void
        }}""")
    return "\n".join(parts)
