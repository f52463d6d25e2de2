"""What the parts of one lowering share: where each thing goes in memory, and what each is called."""

from dataclasses import dataclass
from itertools import count

import networkx as nx

from dropbench.kernels.layout import WORD
from dropbench.kernels.programs.globals import CONSTANT_BYTES, Global
from dropbench.workloads.ir import flow
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.entry import eager_constants
from dropbench.workloads.ir.interpret import traps
from dropbench.workloads.ir.primitives import PRIMITIVES, signature
from dropbench.workloads.ir.statics import StaticData, lay_out
from dropbench.workloads.ir.walk import instructions, leaves

APPLY = " apply"  # In the call graph, all applications of closures. No declaration can have this name.


@dataclass(frozen=True)
class Group:
    """Functions that tail-call each other in a circle. They become one, in which those calls are jumps."""

    name: str
    labels: dict[str, int]  # Of each member's entry. Its other nodes follow, by their indices.
    end: int
    words: int  # Of arguments, for the member that takes most.
    loops: bool  # False for a function on its own that does not tail-call itself.


def words_of(params: tuple[ir.Param, ...]) -> int:
    """How many machine words carry these parameters."""
    return sum(len(leaves(param.type)) for param in params)


class Context:
    """The program's globals hold, in order: fixed words, spare results, constants, statics and literals."""

    def __init__(self, program: ir.Program) -> None:
        self.program, self.graphs = program, flow.graphs(program)
        functions = [graph.function for graph in self.graphs.values()]
        lets = (step for each in functions for step in instructions(each.body) if isinstance(step, ir.Let))
        values = [let.expr for let in lets]

        self.results_at = Global.WORDS * WORD
        constants_at = self.results_at + WORD * max(len(leaves(each.type)) for each in functions)
        constants = (each.name for each in functions if not each.params)
        self.constants = dict(zip(constants, count(constants_at, CONSTANT_BYTES)))
        self.eager = {constant.name: self.constants[constant.name] for constant in eager_constants(program)}
        self.statics, self.statics_at = lay_out(program), constants_at + CONSTANT_BYTES * len(self.constants)
        texts = dict.fromkeys(value for value in values if isinstance(value, ir.Str))
        self.literals: StaticData = lay_out(ir.Program(tuple(ir.Static(s.value, "obj", s) for s in texts)))
        self.literals_at = self.statics_at + len(self.statics.data)

        targets = [value.name for value in values if isinstance(value, ir.Pap)]
        known = (name for name in [*targets, *self.statics.functions.values()] if signature(program, name))
        self.closures = {name: number for number, name in enumerate(dict.fromkeys(known))}
        self.applied = max((len(value.args) for value in values if isinstance(value, ir.App)), default=0)

        self.sites = [traps.EXHAUSTED._replace(text=f"{program.source}: {traps.EXHAUSTED.text}")]
        self.primitives: dict[str, str] = {}
        self.groups: dict[str, Group] = {}
        self._analyse_calls()

    def _analyse_calls(self) -> None:
        calls: nx.DiGraph[str] = nx.DiGraph([(APPLY, target) for target in self.closures])
        tail_calls: nx.DiGraph[str] = nx.DiGraph()
        for name, graph in self.graphs.items():
            calls.add_node(name)
            tail_calls.add_node(name)
            for node in graph.nodes:
                for step, _ in node.steps:
                    value = step.expr if isinstance(step, ir.Let) else None
                    if isinstance(value, ir.App):
                        calls.add_edge(name, APPLY)
                    elif isinstance(value, ir.Call) and value.name in self.graphs:
                        calls.add_edge(name, value.name)
                        if step is node.tail_call:
                            tail_calls.add_edge(name, value.name)
        for number, members in enumerate(sorted(map(sorted, nx.strongly_connected_components(tail_calls)))):
            labels, end = {}, 0
            for member in members:
                labels[member], end = end, end + len(self.graphs[member].nodes)
            words = max(words_of(self.graphs[member].function.params) for member in members)
            loops = len(members) > 1 or tail_calls.has_edge(members[0], members[0])
            self.groups |= dict.fromkeys(members, Group(f"f{number}", labels, end, words, loops))
        cycles = enumerate(nx.strongly_connected_components(calls))
        self._cycles = {name: number for number, members in cycles for name in members}
        layers = nx.bfs_layers(calls, list(self.eager))
        self.at_start_up = {name for layer in layers for name in layer}  # The code that may run then.

    def may_recurse(self, caller: str, callee: str) -> bool:
        """Whether a call can lead back to its caller."""
        return self._cycles[caller] == self._cycles.get(callee)

    def site(self, cause: traps.Cause, place: str) -> int:
        """Number a place where the program can trap. The message stays out of the code, and so of its key."""
        self.sites.append(cause._replace(text=f"{place}: {cause.text}"))
        return len(self.sites) - 1

    def call(self, name: str, words: list[str], place: str) -> str:
        """An expression for the first word of what a function, a constant or a primitive gives."""
        if name in self.statics.offsets:
            return f"at({self.statics_at + self.statics.offsets[name]})"
        if group := self.groups.get(name):
            selector = [str(group.labels[name])] * (len(group.labels) > 1)
            return f"{group.name}({', '.join([*selector, *words, *'0' * (group.words - len(words))])})"
        if name not in PRIMITIVES:
            return f"fail({self.site(traps.unimplemented(name), place)})"
        alias = self.primitives.setdefault(name, f"p{len(self.primitives)}")
        return f"{alias}({', '.join([*words, str(self.site(traps.OVERFLOW, place))])})"

    def arity(self, name: str) -> int:
        """Of a function that a closure holds."""
        target = signature(self.program, name)
        assert isinstance(target, ir.Def | ir.Extern)
        return len(target.params)
