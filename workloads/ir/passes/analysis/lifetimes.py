"""Where objects are still needed, by two rules, and the places at which they stop being needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.flow import Instruction, Node
from dropbench.workloads.ir.passes.analysis.sites import Sites


@dataclass(frozen=True)
class End:
    """The object made by `site` is dead before statement `index` of `block`."""

    site: ir.Let
    block: ir.Block
    index: int


class Lifetimes:
    """The lives of the `wanted` sites, given which of them each instruction mentions."""

    def __init__(self, sites: Sites, wanted: int, mentions: Callable[[Instruction], int]) -> None:
        self._sites, self._wanted, self._order = sites, wanted, sites.nest.order
        self._mentions: dict[Node, list[int]] = {}
        self._on_entry: dict[Node, int] = {}  # What a block's own code needs from outside it.
        for node in self._order:
            self._mentions[node] = [wanted & (mentions(each) | self._made(each)) for each in node.instructions]
            needed = 0
            for param in node.params:
                for value in sites.nest.values[param.name]:
                    needed |= sites.holds[value]
            for mentioned in self._mentions[node]:
                needed |= mentioned
            self._on_entry[node] = needed & wanted & sites.visible[node]

    def by_dataflow(self) -> Iterator[End]:
        """Ordinary liveness: a life ends straight after the last mention on each path."""
        return self._ends(self._backwards(self._on_entry, self._sites.visible), late=0)

    def by_nest(self) -> Iterator[End]:
        """MimIR's rule, which is coarser. A block needs what its subtree mentions, and what is mentioned by
        any sibling that it or an ancestor reaches. Outside its home block, a life lasts to a block's end.
        """
        subtree: dict[Node, int] = {}
        reach: dict[Node, int] = {}
        for node in reversed(self._order):  # Children come before parents, and siblings as declared.
            subtree[node], reach[node] = self._on_entry[node], 0
            for child in node.children:
                subtree[node] |= subtree[child] & self._sites.visible[node]
            for sibling in self._sites.nest.siblings[node]:
                reach[node] |= subtree[sibling] | reach[sibling]
        late = 0
        for node in self._order:
            reach[node] |= reach[node.parent] if node.parent else 0
            late |= subtree[node]
        return self._ends({node: subtree[node] | reach[node] for node in self._order}, late)

    def _made(self, instruction: Instruction) -> int:
        return self._sites.bit.get(instruction.var, 0) if isinstance(instruction, ir.Let) else 0

    def _backwards(self, seeds: dict[Node, int], limits: dict[Node, int]) -> dict[Node, int]:
        """Spread bits against the flow. A sweep carries them over one more back edge."""
        found, changed = dict(seeds), True
        while changed:
            changed = False
            for node in reversed(self._order):
                for successor in node.successors:
                    if gained := found[successor] & limits[node] & ~found[node]:
                        found[node] |= gained
                        changed = True
        return found

    def _ends(self, live: dict[Node, int], late: int) -> Iterator[End]:
        # A path that can only end in ⊥ may keep its references, so nothing ends there.
        exits = {node: int(isinstance(node.block.terminator, ir.Ret)) for node in self._order}
        returns = self._backwards(exits, dict.fromkeys(self._order, 1))
        for node in filter(returns.__getitem__, self._order):
            here = live[node] | self._sites.made[node] & self._wanted
            branches = isinstance(node.block.terminator, ir.Case)
            onward = self._mentions[node][-1] if branches else 0  # A `case` reads its object.
            for successor in node.successors:
                onward |= live[successor]
            yield from self._ends_within(node, here & ~onward, late)
            for arm in filter(returns.__getitem__, node.successors if branches else ()):
                yield from (End(site, arm.block, 0) for site in self._sites.each(here & onward & ~live[arm]))

    def _ends_within(self, node: Node, dying: int, late: int) -> Iterator[End]:
        mentions, last = self._mentions[node], len(node.block.statements)
        block_end = node.block.statements.index(node.tail_call) if node.tail_call else last
        for index in range(last, -1, -1):
            if not dying:
                return
            ending = mentions[index - 1] if index else -1
            ending |= late if index == block_end else 0
            ending |= mentions[last] if index == last and not node.tail_call else 0
            yield from (End(site, node.block, index) for site in self._sites.each(dying & ending))
            dying &= ~ending
