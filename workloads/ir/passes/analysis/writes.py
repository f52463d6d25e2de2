"""Which objects a function changes in place."""

from collections import Counter

from networkx.utils import UnionFind

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.passes.analysis.nest import Nest


class Writes:
    """`blind` is set if a scalar is stored into an object that the function neither made nor tested with
    `isShared`. Lean never does that, but the IR allows it, and the object could be anyone's.
    """

    def __init__(self, nest: Nest) -> None:
        merged: UnionFind[str] = UnionFind()
        writes: list[str] = []
        scalar_writes: list[str] = []
        accounted = {value for node in nest.order for param in node.params for value in nest.values[param.name]}
        accounted -= {value for param in nest.function.params for value in nest.values[param.name]}
        accounted -= nest.lets.keys()
        for each in nest.instructions():
            match each:
                case ir.Set(var) | ir.SetTag(var) | ir.Del(var):
                    writes += nest.values[var]
                case ir.USet(var) | ir.SSet(var):
                    scalar_writes += nest.values[var]
                case ir.Let(_, _, ir.IsShared(var)) | ir.Let(var, _, ir.Ctor()):
                    accounted.update(nest.values[var])
                case ir.Jmp():
                    for pair in nest.passed(each):
                        merged.union(*(value for value in pair if value != ir.ERASED))
        self._merged = merged
        self._counts = Counter(merged[value] for value in writes + scalar_writes)
        foreign = {merged[value] for value in list(merged) if value not in accounted}
        self.blind = any(merged[value] in foreign for value in scalar_writes)

    def count(self, var: str) -> int:
        """The number of instructions that may write to the object in `var`."""
        return self._counts[self._merged[var]]
