"""A strategy as an object file that takes the place of Lean's `lean_dec_ref_cold`."""

from dropbench.errors import InputError
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.layout import State
from dropbench.kernels.lean.installation import Lean
from dropbench.kernels.toolchain.build import Build, generated
from dropbench.workloads.spec import Spec

SYMBOL = "__wrap_lean_dec_ref_cold"
LINK_FLAG = "-Wl,--wrap=lean_dec_ref_cold"


def export_build(spec: Spec, lean: Lean) -> Build:
    """The same source as is timed, with its parameter fixed, freeing as this Lean does.

    The state is a constant, so threads share nothing, and Lean's own loop releases the rare kinds.
    """
    loop = resolve(spec)
    if loop.source is None:
        raise InputError(f"{spec.title} is native code already; export one of our strategies, or a .py file")
    if loop.is_bound or not loop.frees:
        raise InputError(f"{spec.title} is a yardstick, and cannot free a program's objects; choose a strategy")
    lean.require_known_counts()
    wrapper = f"""
        @dropbench_state = constant [{State.WORDS} x i64] zeroinitializer
        declare void @dropbench_drop(i64, i64)
        define void @{SYMBOL}(i64 %object) nounwind align 64 {{
            tail call void @dropbench_drop(i64 %object, i64 {loop.parameter})
            ret void
        }}"""
    allocator = f"dropbench.kernels.allocators.{'lean_mimalloc' if lean.has_mimalloc else 'libc'}"
    return Build((generated(wrapper, ".ll"), loop.source, allocator, builds.HAND_BACK, builds.NO_PROBES), (SYMBOL,))
