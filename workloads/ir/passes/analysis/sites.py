"""A function's allocation sites, and the values through which each can be reached.

Sets of sites are integers with a bit for each, so that one walk over the function serves them all.
"""

from collections import defaultdict
from collections.abc import Iterator

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.flow import Instruction, Node
from dropbench.workloads.ir.passes.analysis.nest import Nest


class Sites:
    """`holds[value]` is the sites whose object the value may be, or contain at any depth.

    It follows constructors, projections and forward jumps. Any other way on is an escape.
    """

    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self.lets: list[ir.Let] = []
        self.bit: dict[str, int] = {}
        self.holds: dict[str, int] = defaultdict(int)
        self.visible: dict[Node, int] = {nest.order[0]: 0}  # In scope on entry.
        self.made: dict[Node, int] = {}
        self._inside: dict[str, int] = defaultdict(int)
        for node in nest.order:
            self._visit(node)

    def placed(self, place: str) -> list[ir.Let]:
        """The constructors that allocate on the heap, on the stack or manually."""
        return [let for let in self.lets if isinstance(let.expr, ir.Ctor) and let.expr.place == place]

    def held_by(self, instruction: Instruction) -> int:
        """The sites that the instruction's operands may hold."""
        held = 0
        for var in walk.operands(instruction):
            for value in self.nest.values[var]:
                held |= self.holds[value]
        return held

    def each(self, sites: int) -> Iterator[ir.Let]:
        """The members of a set, latest first: a container before its contents."""
        while sites:
            index = sites.bit_length() - 1
            yield self.lets[index]
            sites ^= 1 << index

    def _visit(self, node: Node) -> None:
        scope = self.visible[node]
        for instruction in node.instructions:
            match instruction:
                case ir.Let(var, _, ir.Ctor() as ctor) if ctor.allocates:
                    self.bit[var] = 1 << len(self.lets)
                    self.lets.append(instruction)
                    self._inside[var] = self.held_by(instruction)
                    self.holds[var] = self._inside[var] | self.bit[var]
                    scope |= self.bit[var]
                case ir.Let(var, _, ir.Proj(_, parent)):
                    self.holds[var] = self._inside[var] = self._inside[self.nest.values[parent][0]]
                case ir.Join(name):
                    self.visible[self.nest.joins[name]] = scope
                case ir.Case():
                    self.visible.update(dict.fromkeys(node.successors, scope))
                case ir.Jmp() if not node.successors[0].loop:
                    for value, merge in self.nest.passed(instruction):
                        self.holds[merge] |= self.holds[value]
                        self._inside[merge] |= self._inside[value]
        self.made[node] = scope ^ self.visible[node]
