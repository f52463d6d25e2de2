"""A whole program, lowered: its sources, and what a loader needs to know of it."""

from collections.abc import Iterator
from dataclasses import dataclass

from dropbench.errors import InputError
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.allocators import DEFAULTS, allocator_of
from dropbench.kernels.layout import FUNCTION_AT, WORD
from dropbench.kernels.programs.globals import STATUS_AT, UNBUILT, WANTED_AT
from dropbench.kernels.programs.loader import Layout
from dropbench.kernels.programs.lowering import closures, jumps
from dropbench.kernels.programs.lowering.context import Context
from dropbench.kernels.programs.lowering.glue import glue
from dropbench.kernels.toolchain.build import Build, generated
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.interpret import traps
from dropbench.workloads.ir.walk import instructions

# Numba takes some milliseconds for each instruction, and some tens of them for each function.
MAX_INSTRUCTIONS, MAX_FUNCTION_INSTRUCTIONS, MAX_FUNCTIONS = 20_000, 5_000, 1_000

_RUNTIME = tuple(
    f"dropbench.kernels.runtime.{name}"
    for name in ("program.core", "program.routines", "program.phases", "clock", "callgrind")
)
_PHASES = ("guard", "start_up", "run")
_GIVE_A_WORD = (
    *("at", "forever", "fail", "unreachable", "is_shared", "tag_of", "open_frame", "end_constant"),
    *("new_heap", "new_stack", "new_manual", "new_string", "new_closure", "extend_closure"),
)
_GIVE_NOTHING = (
    *("inc", "dec", "decnz", "delete", "free_manual", "close_frame", "check_stack", "open_closure"),
    *("begin_constant", "persist"),
)
_HEADER = """\
import sys
from dropbench.kernels.intrinsics.machine import extern, likely, load, load_u8, load_u16, load_i32, native, unlikely
from dropbench.kernels.intrinsics.machine import store, store_i32, store_u8, store_u16
sys.setrecursionlimit(20_000)  # Numba recurses over a function's blocks.
"""


@dataclass(frozen=True)
class Unit:
    """Both kinds of build link the same translation of `python`."""

    python: str
    llvm: str
    layout: Layout

    def timed(self, allocator: str, recycler: str | None = None) -> Build:
        """As it is measured. The source of a strategy that recycles is linked in whole, since it allocates too."""
        seams: tuple[str, ...] = *allocator_of(allocator).sources, builds.NO_PROBES
        exports: tuple[str, ...] = *_PHASES, "run_under_callgrind", "free_persistent"
        if not allocator_of(allocator).real:
            exports += "block_size", "free_block"  # For the check, which finds a real allocator's by name.
        if recycler:
            guard = ("dropbench.kernels.runtime.program.frames",) if self.layout.has_stack_objects else ()
            seams, exports = (*guard, recycler, *seams, builds.RARE_KINDS), (*exports, "drop")
        return self._build(seams, exports)

    def counting(self) -> Build:
        """With an allocator and probes that count, and with `dfs`: no count depends on the order of freeing."""
        seams = "dropbench.kernels.runtime.program.tally", builds.DFS, builds.RARE_KINDS, DEFAULTS
        return self._build(seams, (*_PHASES, "free_persistent", "counted_drop", "free_leaked"))

    def _build(self, seams: tuple[str, ...], exports: tuple[str, ...]) -> Build:
        own = generated(self.python, ".py"), generated(self.llvm, ".ll")
        return Build((*own, *_RUNTIME, *seams), builds.symbols(*exports))


def lower(program: ir.Program, entry: str) -> Unit:
    """`program` must be verified, and cut down by `entry.runnable`."""
    _require_small(program)
    context = Context(program)
    groups = {group.name: group for group in context.groups.values()}
    lines = [line for group in groups.values() for line in jumps.define(context, group)]
    lines += (line for count in range(1, context.applied + 1) for line in closures.define(context, count))
    lines += _phases(context, entry)
    externs = [f'{name} = extern("dropbench_{name}")' for name in (*_GIVE_A_WORD, *context.primitives.values())]
    externs += (f'{name} = extern("dropbench_{name}", returns=False)' for name in _GIVE_NOTHING)

    statics = bytearray(context.statics.data)
    for offset, name in context.statics.functions.items():
        statics[offset + FUNCTION_AT : offset + FUNCTION_AT + WORD] = context.closures[name].to_bytes(WORD, "little")
    layout = Layout(
        constants=tuple(context.constants.values()),
        eager=tuple(context.eager.values()),
        statics_at=context.statics_at,
        statics=bytes(statics),
        pointers=tuple(context.statics.pointers),
        literals=bytes(context.literals.data),
        sites=tuple(context.sites),
        has_stack_objects=any("open_frame(" in line for line in lines if not line.lstrip().startswith("#")),
    )
    return Unit("\n".join([_HEADER, *externs, *lines, ""]), glue(context.primitives), layout)


def _phases(context: Context, entry: str) -> Iterator[str]:
    yield "@native()"
    yield "def build_constants():"
    for name, constant in context.constants.items():
        yield f" if load(at({constant + WANTED_AT})) and load(at({constant + STATUS_AT})) == {UNBUILT}:"
        yield f"  {context.call(name, [], '')}"
    yield " return 0"
    function = context.graphs[entry].function
    place = f"{context.program.source}:{function.line}: in {entry}"
    argument = "argument << 1 | 1" if function.params[0].type in ir.BOXED_TYPES else "argument"
    yield "@native()"
    yield "def main(argument):"
    yield f" answer = {context.call(entry, [argument], place)}"
    if function.type in ir.BOXED_TYPES:
        yield f" if not answer & 1: return fail({context.site(traps.NOT_NATURAL, place)})"
        yield f" answer = answer >> 1 & {2**63 - 1}"
    yield " return answer"


def _require_small(program: ir.Program) -> None:
    functions = [decl for decl in program.decls if isinstance(decl, ir.Def)]
    sizes = [sum(1 for _ in instructions(function.body)) for function in functions]
    for size, limit, what in (
        (sum(sizes), MAX_INSTRUCTIONS, "instructions"),
        (max(sizes), MAX_FUNCTION_INSTRUCTIONS, "instructions in one function"),
        (len(sizes), MAX_FUNCTIONS, "functions and constants"),
    ):
        if size > limit:
            raise InputError(
                f"{program.source}: the entry reaches {size:,} {what}, and at most {limit:,} can be compiled; "
                "split it, or run it with 'dropbench eval --interpret'"
            )
