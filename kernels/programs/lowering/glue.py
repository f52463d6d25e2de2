"""The little that Numba cannot say, in LLVM's own language: unsigned arithmetic, and leaving by a trap."""

from collections.abc import Iterator, Mapping

from dropbench.kernels.layout import WORD
from dropbench.kernels.programs.globals import EXHAUSTED_SITE, SYMBOL, Global
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.primitives import NAT, PRIMITIVES


def _word(name: Global) -> str:
    return f"ptr getelementptr (i8, ptr @{SYMBOL}, i64 {name * WORD})"


_FIXED = f"""
@{SYMBOL} = external global i8
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn

; Calls a phase with this much stack to use. Gives its result, or -1 if it traps.
define i64 @dropbench_guard(i64 %phase, i64 %argument, i64 %room) {{
  %buffer = alloca [128 x i64], align 16
  store ptr %buffer, {_word(Global.ESCAPE)}
  %here = ptrtoint ptr %buffer to i64
  %limit = sub i64 %here, %room
  store i64 %limit, {_word(Global.STACK_LIMIT)}
  %again = call i32 @_setjmp(ptr %buffer) returns_twice
  %first = icmp eq i32 %again, 0
  br i1 %first, label %enter, label %trapped
enter:
  %code = inttoptr i64 %phase to ptr
  %result = call i64 %code(i64 %argument)
  ret i64 %result
trapped:
  ret i64 -1
}}

define void @dropbench_trap(i64 %site) noreturn nounwind noinline cold {{
  store i64 %site, {_word(Global.TRAP)}
  %buffer = load ptr, {_word(Global.ESCAPE)}
  call void @_longjmp(ptr %buffer, i32 1)
  unreachable
}}

define i64 @dropbench_fail(i64 %site) alwaysinline {{
  call void @dropbench_trap(i64 %site)
  unreachable
}}

define i64 @dropbench_unreachable() alwaysinline {{
  unreachable
}}

; An allocator with no room ends its process. Within a program's build, this makes that a trap.
define void @_exit(i64 %status) nounwind noinline cold {{
  call void @dropbench_trap(i64 {EXHAUSTED_SITE})
  unreachable
}}

define void @dropbench_check_stack(i64 %site) alwaysinline {{
  %top = call ptr @llvm.stacksave.p0()
  %limit = load ptr, {_word(Global.STACK_LIMIT)}
  %over = icmp ult ptr %top, %limit
  br i1 %over, label %stop, label %done
stop:
  call void @dropbench_trap(i64 %site)
  unreachable
done:
  ret void
}}
"""


def glue(primitives: Mapping[str, str]) -> str:
    """The fixed part, and each of these primitives under its alias."""
    lines = [line for name, alias in primitives.items() for line in _primitive(name, alias)]
    declarations = dict.fromkeys(line for line in lines if line.startswith("declare"))
    return "\n".join([_FIXED, *declarations, *(line for line in lines if line not in declarations)])


def _primitive(name: str, alias: str) -> Iterator[str]:
    """It takes the IR's words, and then the site at which a natural result would overflow."""
    row = PRIMITIVES[name]
    *kinds, result = row.kinds
    passed = [(index, kind) for index, kind in enumerate(kinds) if kind != ir.ERASED]
    operands = ["%a", "%b", "%c"][: len(passed)]
    parameters = "".join(f"i64 %x{index}, " for index in range(len(kinds)))
    yield f"define i64 @dropbench_{alias}({parameters}i64 %site) alwaysinline {{"
    for operand, (index, kind) in zip(operands, passed, strict=True):
        yield f"{operand} = lshr i64 %x{index}, {int(kind == NAT)}"
    if row.routine:
        yield f"declare i64 @dropbench_{row.routine}({', '.join(['i64'] * len(operands))})"
    yield row.llvm or f"%r = call i64 @dropbench_{row.routine}(i64 {', i64 '.join(operands)})"
    if result == NAT:
        yield "%big = icmp slt i64 %r, 0"
        yield "br i1 %big, label %stop, label %done"
        yield "stop: call void @dropbench_trap(i64 %site) unreachable"
        yield "done: %twice = shl i64 %r, 1"
        yield "%result = or i64 %twice, 1"
    else:
        yield f"%result = and i64 %r, {256 ** ir.INTEGER_BYTES.get(result, WORD) - 1}"
    yield "ret i64 %result }"
