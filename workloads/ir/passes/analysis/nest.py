"""What the passes add to a function's flow graph: which variables are aliases, and which jumps stay in a scope."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from dropbench.workloads.ir import flow, walk
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.flow import Instruction, Node
from dropbench.workloads.ir.passes.analysis.names import Names, distinct


class Nest:
    """`function` is `original` with distinct names. `order` has each block after all that lead to it,
    back edges aside. `siblings` gives, for each block, the join points beside it to which it or a block
    within it jumps.

    A *value* is a machine word, named after the variable that first held it. A wrapper has several. A join
    point's parameter is its arguments' value if they agree; otherwise, and in a loop, it is a *merge*.
    """

    def __init__(self, original: ir.Def, graph: flow.FlowGraph, names: Names) -> None:
        self.original, self.function, self.names = original, graph.function, names
        self.joins = {node.join.name: node for node in graph.nodes if node.join}
        self.lets: dict[str, ir.Let] = {}
        self.types: dict[str, ir.Type] = {ir.ERASED: ir.ERASED}
        self.values: dict[str, tuple[str, ...]] = {ir.ERASED: (ir.ERASED,)}
        self.scalars: set[str] = set()  # The values whose type rules out an object.
        self.order: list[Node] = []
        self.siblings: dict[Node, list[Node]] = defaultdict(list)
        self._jumps: dict[Node, list[ir.Jmp]] = defaultdict(list)
        self._current_child: dict[Node | None, Node] = {}
        for param in self.function.params:
            self._define(param.name, param.type)
        self._visit(graph.nodes[0])

    def instructions(self) -> Iterator[Instruction]:
        """Every instruction, each definition before its uses."""
        return (instruction for node in self.order for instruction in node.instructions)

    def references(self, var: str) -> list[str]:
        """The values in `var` whose type lets them be objects."""
        words = zip(self.values[var], walk.leaves(self.types[var]), strict=True)
        return [value for value, type_ in words if type_ in ir.REFERENCE_TYPES and value != ir.ERASED]

    def passed(self, jump: ir.Jmp) -> Iterator[tuple[str, str]]:
        """Each value that `jump` passes, and the value that it becomes."""
        for arg, param in zip(jump.args, self.joins[jump.target].params, strict=True):
            yield from zip(self.values[arg], self.values[param.name], strict=True)

    def _visit(self, node: Node) -> None:
        self.order.append(node)
        self._current_child[node.parent] = node
        for index, param in enumerate(node.params):
            self._define(param.name, param.type)
            if self._jumps[node] and not node.loop:
                passed = zip(*(self.values[jump.args[index]] for jump in self._jumps[node]), strict=True)
                words = zip(passed, self.values[param.name], strict=True)
                self.values[param.name] = tuple(each[0] if len(set(each)) == 1 else own for each, own in words)
        for statement in node.block.statements:
            if isinstance(statement, ir.Let):
                self._bind(statement)
        if isinstance(jump := node.block.terminator, ir.Jmp):
            (target,) = node.successors
            self._jumps[target].append(jump)
            if target.parent is not node:
                self.siblings[self._current_child[target.parent]].append(target)
        # Arms can jump to any join point, and a join point only to one declared before it.
        for child in reversed(node.children):
            self._visit(child)

    def _define(self, var: str, type_: ir.Type) -> None:
        self.types[var] = type_
        words = {var if leaf is type_ else f"{var}[{i}]": leaf for i, leaf in enumerate(walk.leaves(type_))}
        self.values[var] = tuple(words)
        self.scalars.update(value for value, leaf in words.items() if leaf not in ir.REFERENCE_TYPES)

    def _bind(self, let: ir.Let) -> None:
        self.lets[let.var] = let
        self._define(let.var, let.type)
        match let.expr:
            case ir.Pack(args):
                self.values[let.var] = tuple(value for arg in args for value in self.values[arg])
            case ir.Unpack(index, var) if isinstance(wrapper := self.types[var], ir.Struct):
                start = len(walk.leaves(ir.Struct(wrapper.fields[:index])))
                self.values[let.var] = self.values[var][start : start + len(self.values[let.var])]


def nests(program: ir.Program) -> list[Nest]:
    """One for each function."""
    copies = {decl.name: distinct(decl) for decl in program.decls if isinstance(decl, ir.Def)}
    decls = tuple(copies[decl.name][0] if decl.name in copies else decl for decl in program.decls)
    graphs = flow.graphs(replace(program, decls=decls))
    return [Nest(decl, graphs[decl.name], copies[decl.name][1]) for decl in program.decls if isinstance(decl, ir.Def)]
