"""Applying a closure: one function for each number of arguments, which switches on the closure's function."""

from collections.abc import Iterator

from dropbench.kernels.layout import ARGUMENTS_AT, ARITY_AT, CAPTURED_AT, FUNCTION_AT, WORD
from dropbench.kernels.programs.lowering.context import Context


def define(context: Context, count: int) -> Iterator[str]:
    """`apply{count}`. It spends the closure before it calls, so that the call is the last thing it does."""
    args = [f"a{index}" for index in range(count)]
    yield "@native()"
    yield f"def apply{count}(closure, {', '.join(args)}):"
    yield " if unlikely(closure & 1):  # An erased function."
    yield from (f"  dec({arg})" for arg in args)
    yield "  return closure"
    yield f" captured = load_u16(closure + {CAPTURED_AT})"
    yield f" missing = load_u16(closure + {ARITY_AT}) - captured"
    yield f" if likely(missing == {count}):"
    yield f"  function = load(closure + {FUNCTION_AT})"
    for name, number in context.closures.items():
        if (captured := context.arity(name) - count) >= 0:
            held = [f"c{index}" for index in range(captured)]
            yield f"  if function == {number}:"
            yield from (f"   {each} = load(closure + {ARGUMENTS_AT + WORD * i})" for i, each in enumerate(held))
            yield f"   open_closure(closure, {captured})"
            yield f"   return {context.call(name, held + args, context.program.source)}"
    for taken in range(1, count):
        yield f" if missing == {taken}:"
        yield f"  closure = apply{taken}(closure, {', '.join(args[:taken])})"
        yield f"  return apply{count - taken}(closure, {', '.join(args[taken:])})"
    yield f" closure = extend_closure(closure, {count})"
    for index, arg in enumerate(args):
        yield f" store(closure + {ARGUMENTS_AT + WORD * index} + captured * {WORD}, {arg})"
    yield " return closure"
