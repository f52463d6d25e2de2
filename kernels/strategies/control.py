"""The control of nightly runs. NEVER EDIT IT: every history measures its host by this loop.

It walks a heap in `dfs`'s order and lowers its counts, but frees nothing. It shares no helper
with the kernels, nor any constant, so that no change to them can move it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _pointer(_context: Any, _address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())

    return types.CPointer(types.int64)(types.int64), generate


_at = intrinsic(_pointer)


def drop(root: int, _parameter: int) -> None:
    header = _at(root)[0]
    if header & 0xFFFFFFFF not in (1, 0xFFFFFFFF):
        _at(root)[0] = header + 1
        return
    _at(root)[0] = header >> 48 << 48
    pending = root
    while pending:
        words = _at(pending)
        tag, pending = words[0] >> 56 & 0xFF, words[0] & 0xFFFFFFFFFFFF
        first, count = 1, 0
        if tag <= 243:
            count = words[0] >> 48 & 0xFF
        elif tag == 245:
            first, count = 3, words[2] >> 16 & 0xFFFF
        elif tag == 246:
            first, count = 3, words[1]
        elif tag == 251:
            count = 2
        elif tag in (244, 252, 253):
            count = 1
        for index in range(first, first + count):
            child = words[index]
            if child & 1 or child == 0:
                continue
            header = _at(child)[0]
            references = header & 0xFFFFFFFF
            if references in (1, 0xFFFFFFFF):
                _at(child)[0] = header >> 48 << 48 | pending
                pending = child
            elif references:
                _at(child)[0] = header + (1 if references >> 31 else -1)
