"""A strategy as a file to take away: an object to link into a Lean program, or a library to preload into Lean."""

from dataclasses import replace
from pathlib import Path

from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.kernels.catalog.allocators import Allocator
from dropbench.kernels.catalog.strategies import Strategy
from dropbench.kernels.lean import preload
from dropbench.kernels.lean.installation import Lean
from dropbench.kernels.lean.runtimes import Runtime
from dropbench.kernels.process_layout import LOOP
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.build import Build, compiled, generated
from dropbench.kernels.toolchain.shared import MEMORY

# The linker would wrap our own calls of `malloc` too. And a program that has this linked in is known to be Lean.
_RECYCLING = """
    declare i64 @__real_malloc(i64)
    declare i64 @dropbench_hook_malloc(i64)
    declare void @dropbench_hook_free_object(i64)
    declare i64 @dropbench_create_thread(i64, i64, i64, i64)
    define i64 @dropbench_runtime_edits() { ret i64 1 }
    define i64 @malloc(i64 %size) { %block = tail call i64 @__real_malloc(i64 %size) ret i64 %block }
    define i64 @__wrap_ALLOCATE(i64 %size) { %block = tail call i64 @dropbench_hook_malloc(i64 %size) ret i64 %block }
    define void @__wrap_lean_free_object(i64 %dead) { tail call void @dropbench_hook_free_object(i64 %dead) ret void }
    define i64 @__wrap_pthread_create(i64 %a, i64 %b, i64 %c, i64 %d) {
        %error = tail call i64 @dropbench_create_thread(i64 %a, i64 %b, i64 %c, i64 %d)
        ret i64 %error
    }"""


def write_library(strategy: Strategy, allocator: Allocator | None, lean: Lean, path: Path) -> None:
    """The library names its mimalloc where that is installed, since the cache may be cleared.

    A C loop's own libraries are written beside it.
    """
    runtimes = [Runtime.at(lean.runtime)]
    payload, mimalloc = preload.payload_of(strategy, runtimes), preload.replacement(allocator, runtimes)
    beside = {file: path.absolute().with_suffix(f".{number}.so") for number, file in enumerate(payload.c_files, 1)}
    for file, copy in beside.items():
        write_atomically(copy, file.read_bytes())
    payload = replace(payload, c_files=list(beside.values()))
    installed = mimalloc._replace(path=mimalloc.origin) if mimalloc else None
    write_atomically(path, preload.library_of(payload, installed, runtimes).read_bytes())


def write_object(strategy: Strategy, lean: Lean, path: Path) -> str:
    """Gives the flag that the linker needs."""
    (entry,) = compiled([object_build(strategy, lean)])
    write_atomically(path, cache.read(entry) or b"")
    return ",".join(["-Wl", *(f"--wrap={name}" for name in _wrapped(strategy, lean))])


def object_build(strategy: Strategy, lean: Lean) -> Build:
    """The same source as is timed, with its parameter fixed, freeing as this Lean does."""
    if strategy.source is None:
        raise InputError("only a loop in Numba becomes an object file; for this one, end the file's name in .so")
    wrapped = _wrapped(strategy, lean)
    glue = f"""{MEMORY}
        declare void @dropbench_drop(i64, i64)
        define void @__wrap_{LOOP}(i64 %root) nounwind align 64 {{
            tail call void @dropbench_drop(i64 %root, i64 {strategy.parameter})
            ret void
        }}"""
    sources = [strategy.source]
    if strategy.recycles:
        glue += _RECYCLING.replace("ALLOCATE", wrapped[1])
        sources += [preload.HOOKS, preload.THREADS]
    sources += preload.surroundings(has_mimalloc=lean.has_mimalloc)
    return Build((generated(glue, ".ll"), *sources), tuple(f"__wrap_{name}" for name in wrapped))


def _wrapped(strategy: Strategy, lean: Lean) -> list[str]:
    """The functions that the object takes the place of."""
    allocate = "mi_malloc_small" if lean.has_mimalloc else "malloc"
    return [LOOP, allocate, "lean_free_object", "pthread_create"] if strategy.recycles else [LOOP]
