"""Checks that a program's references balance on every path, without running it.

It reasons about one function at a time. What a callee does with a stack object, and which constructor a
value turns out to be, are left to the interpreter.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator

from dropbench.workloads.ir import flow
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.primitives import PRIMITIVES
from dropbench.workloads.ir.statics import lay_out
from dropbench.workloads.ir.verify import joins
from dropbench.workloads.ir.verify.effects import Effects, fresh
from dropbench.workloads.ir.verify.ownership import Ledger, Regime, Violation

EXACT_STATES = 8  # A join point's body is checked once for each state, and past this many they are merged.
MAX_STATES, MAX_LOOP_STATES = 4096, 512  # Each live result of `isShared` may double them.
# Each jump costs time for every variable that it carries. This bounds their sum over a function's blocks.
MAX_CARRIED = 250_000

# Lean generates these wrappers, which return a borrowed result as if it were owned, and makes no closure of them.
_NEVER_CALLED = {f"{name}._boxed" for name, row in PRIMITIVES.items() if row.lender is not None}


def verify(program: ir.Program, *, strict_scalars: bool = False) -> None:
    """Raise `InputError`, with file, line and cause, at the first broken rule of scope, type or ownership.

    `sset` and `uset` are trusted to meet a unique object. With `strict_scalars` they must prove it, as `set` does.
    """
    graphs = flow.graphs(program)
    lay_out(program)
    objects = _object_constructors(program, graphs)
    for name, graph in graphs.items():
        if name not in _NEVER_CALLED:
            _Verifier(program, graph, objects, strict_scalars).run()


def _object_constructors(program: ir.Program, graphs: dict[str, flow.FlowGraph]) -> set[str]:
    """The arms whose value is an object. The text does not say, but such a one is built or read somewhere."""
    names = {shape.name for shape, allocates in flow.constructors(program) if allocates} | {ir.DEFAULT}
    for node in (node for graph in graphs.values() for node in graph.nodes):
        case, _ = node.steps[-1]
        for arm in case.arms if isinstance(case, ir.Case) else ():
            values = (step.expr for step in arm.body.statements if isinstance(step, ir.Let))
            if any(isinstance(v, ir.Proj | ir.UProj | ir.SProj) and v.var == case.var for v in values):  # type: ignore[union-attr]
                names.add(arm.name)
    return names


def _live_variables(program: ir.Program, graph: flow.FlowGraph) -> list[set[str]]:
    """For each node, the variables from before it that it or a later node reads."""
    live: list[set[str]] = [set() for _ in graph.nodes]
    predecessors = defaultdict(list)
    for node in graph.nodes:
        for successor in node.successors:
            predecessors[successor].append(node)
    pending = dict.fromkeys(graph.nodes)
    carried = sum(len(node.manuals) * len(predecessors[node]) for node in graph.nodes)
    while pending:
        node, _ = pending.popitem()
        names = set[str]().union(*(live[successor.index] for successor in node.successors))
        for step, types in reversed(node.steps):
            if isinstance(step, ir.Let):
                names.discard(step.var)
            names.update(types)
        names -= {param.name for param in node.params}
        carried += len(names) - len(live[node.index])
        if carried > MAX_CARRIED:
            cause = f"its blocks' live variables add up to over {MAX_CARRIED:,}, which is the limit; split the function"
            raise flow.fault(program, graph.function, 0, cause)
        if names != live[node.index]:
            live[node.index] = names
            pending |= dict.fromkeys(predecessors[node])
    return live


class _Verifier:
    """Takes nodes in the graph's order, so that a join point has all its forward jumps before it starts."""

    def __init__(self, program: ir.Program, graph: flow.FlowGraph, objects: set[str], strict_scalars: bool) -> None:
        self.program, self.graph, self.objects, self.strict_scalars = program, graph, objects, strict_scalars
        self.live = _live_variables(program, graph)
        self.waiting: dict[int, list[Ledger]] = {}
        self.queue: list[int] = []
        self.seen: dict[flow.Node, set[Hashable]] = defaultdict(set)
        self.checked: dict[flow.Node, int] = defaultdict(int)
        self.line = 0

    def run(self) -> None:
        function, entry = self.graph.function, Ledger()
        for param in function.params:
            entry.variables[param.name] = fresh(entry, param.type, borrowed=param.borrowed)
        self._send(self.graph.nodes[0], entry)
        try:
            while self.queue:
                node = self.graph.nodes[heapq.heappop(self.queue)]
                for state in self._arrivals(node):
                    self._follow(node, state)
        except Violation as violation:
            raise flow.fault(self.program, function, self.line, str(violation)) from None

    def _send(self, node: flow.Node, state: Ledger) -> None:
        if node.index not in self.waiting:
            heapq.heappush(self.queue, node.index)
        self.waiting.setdefault(node.index, []).append(state)

    def _arrivals(self, node: flow.Node) -> list[Ledger]:
        states = self.waiting.pop(node.index)
        if node.join is None:
            return states
        if self.checked[node] + len(states) > EXACT_STATES:
            states = _merged(states)
        self.checked[node] += len(states)
        if self.checked[node] > (MAX_LOOP_STATES if node.join.loop else MAX_STATES):
            self.line = node.join.line
            if node.join.loop:
                raise Violation(f"the jumps back to {node.join.name} do not restore its references")
            raise Violation(f"{node.join.name} is reached owning over {MAX_STATES} different sets of references")
        return states

    def _follow(self, node: flow.Node, state: Ledger) -> None:
        effects = Effects(self.program, state, strict_scalars=self.strict_scalars)
        for step, types in node.steps:
            self.line = step.line or self.line
            match step:
                case ir.Case():
                    for arm, inside in self._arms(node, step, state):
                        self._send(arm, inside)
                case ir.Jmp():
                    self._jump(node.successors[0], step, state)
                case _:
                    effects.apply(step, types)

    def _arms(self, node: flow.Node, case: ir.Case, state: Ledger) -> Iterator[tuple[flow.Node, Ledger]]:
        """Each arm that this path can take, and what entering it reveals."""
        number = state.variables[case.var]
        assert isinstance(number, int)
        state.use(number)
        value = state.values[number]
        only = None if value.known is None else node.arm(value.known)
        for arm, target, tag in zip(case.arms, node.successors, node.tags, strict=True):
            if only not in (None, target):
                continue
            inside = state.copy()
            if value.kind is Regime.FLAG and value.known is None:
                tags = [bit for bit in (0, 1) if node.arm(bit) is target]
                tag = tags[0] if len(tags) == 1 else None
            elif target is node.fallback and value.kind is Regime.BYTE and not arm.name.startswith("Bool."):
                tag = None
            if value.kind in (Regime.BYTE, Regime.FLAG) and value.known is None:
                inside.update(number, known=tag)
                for tested in (tested for tested, flag in state.tests.items() if flag == number and tag == 0):
                    inside.update(tested, unique=not inside.is_plain(tested))
            elif case.type != "obj" and arm.name not in self.objects and only is None:
                inside.make_plain(number)
            yield target, inside

    def _jump(self, target: flow.Node, jump: ir.Jmp, state: Ledger) -> None:
        assert target.join is not None
        if isinstance(target.steps[-1][0], ir.Unreachable):
            return
        effects = Effects(self.program, state)
        # A manual object keeps its fields alive for as long as it is in scope, mentioned or not.
        variables = {name: state.variables[name] for name in sorted({*self.live[target.index], *target.manuals})}
        for param, arg in zip(target.join.params, jump.args, strict=True):
            variables[param.name] = effects.binding(arg)
            effects.pass_as(arg, param)
        trimmed = joins.trim(state, variables)
        if (key := joins.key(trimmed)) not in self.seen[target]:
            self.seen[target].add(key)
            self._send(target, trimmed)


def _merged(states: list[Ledger]) -> list[Ledger]:
    groups: dict[Hashable, list[Ledger]] = defaultdict(list)
    for state in states:
        group = groups[tuple(value.known for value in state.values if value.kind is Regime.FLAG)]
        for position, other in enumerate(group[:EXACT_STATES]):
            if both := joins.merge(other, state):
                group[position] = both
                break
        else:
            group.append(state)
    return [state for group in groups.values() for state in group]
