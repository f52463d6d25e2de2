"""`for value in words(start, end)`: a loop over memory that compiles to a pointer and a limit."""

from collections.abc import Callable, Iterator
from typing import Any, cast

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model

from dropbench.kernels.intrinsics.machine import I64, POINTER, Address
from dropbench.kernels.layout import WORD


class _Words(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("words", types.int64)


def _model(manager: Any, kind: _Words) -> Any:
    return models.StructModel(manager, kind, [("at", types.EphemeralPointer(types.int64)), ("end", types.int64)])


def _begin(_context: Any, _start: Any, _end: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, bounds: Any) -> Any:
        iterator = context.make_helper(builder, signature.return_type)
        iterator.at, iterator.end = cgutils.alloca_once_value(builder, bounds[0]), bounds[1]
        return iterator._getvalue()

    return _Words()(types.int64, types.int64), generate


def _advance(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    iterator = context.make_helper(builder, signature.args[0], arguments[0])
    at = builder.load(iterator.at)
    more = builder.icmp_signed("!=", at, iterator.end)
    result.set_valid(more)
    with builder.if_then(more):
        result.yield_(builder.load(builder.inttoptr(at, POINTER), typ=I64))
        builder.store(builder.add(at, I64(WORD)), iterator.at)


register_model(_Words)(_model)
lower_builtin("iternext", _Words)(iternext_impl(RefType.UNTRACKED)(_advance))
words = cast(Callable[[Address, Address], Iterator[int]], intrinsic(_begin))
