"""The profiler's two libraries, for LD_PRELOAD."""

from collections.abc import Sequence
from pathlib import Path

from dropbench.kernels.catalog.allocators import Allocator
from dropbench.kernels.lean.preload import Payload, library_of, replacement
from dropbench.kernels.lean.runtimes import Runtime
from dropbench.kernels.profiler.layout import Own
from dropbench.kernels.toolchain.build import generated
from dropbench.kernels.toolchain.shared import shared_library

_INSIDE = "dropbench.kernels.runtime.profiler"
_START = "dropbench_start_profiler"
_OWN_WORDS = f"@dropbench_profiler = global [{Own.WORDS} x i64] zeroinitializer"

# Lean's loop is replaced by a jump, so the return address is still that of its caller.
_TRACED_LOOP = """
    %caller = call ptr @llvm.returnaddress(i32 0)
    %address = ptrtoint ptr %caller to i64
    tail call void @dropbench_traced_drop(i64 %root, i64 %address)"""


def sampler() -> Path:
    """It samples every thread of any process, and changes none of its code."""
    sources = [generated(_OWN_WORDS, ".ll"), f"{_INSIDE}.sampler", f"{_INSIDE}.ledger"]
    return shared_library(sources, {"pthread_create": "dropbench_create_thread"}, _START)


def tracer(allocator: Allocator | None, runtimes: Sequence[Runtime]) -> Path:
    """It puts the tracing loop into these runtimes."""
    payload = Payload(
        sources=[f"{_INSIDE}.{name}" for name in ("tracer", "bookkeeping", "ledger")],
        loop=_TRACED_LOOP,
        declarations=f"{_OWN_WORDS}\ndeclare void @dropbench_traced_drop(i64, i64)",
        starts=[_START],
    )
    return library_of(payload, replacement(allocator, runtimes), runtimes)
