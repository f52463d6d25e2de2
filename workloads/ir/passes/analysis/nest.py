"""A function's blocks as a tree by scope and as a flow graph, and which of its variables are aliases."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.passes.analysis.names import distinct

Instruction = ir.Statement | ir.Terminator


@dataclass(eq=False)
class Node:
    """One block: the function's body, a join point's body, or an arm."""

    block: ir.Block
    parent: Node | None
    opener: ir.Join | ir.Arm | None
    depth: int
    children: list[Node] = field(default_factory=list)  # Join points as declared, then arms.
    successors: list[Node] = field(default_factory=list)
    jumps: list[ir.Jmp] = field(default_factory=list)  # Those that lead here.
    siblings: list[Node] = field(default_factory=list)  # Those that this subtree jumps to, itself included.

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """The statements, and then the terminator."""
        return (*self.block.statements, self.block.terminator)

    @property
    def params(self) -> tuple[ir.Param, ...]:
        """What a jump here binds."""
        return self.opener.params if isinstance(self.opener, ir.Join) else ()

    @property
    def loop(self) -> bool:
        """Whether a jump may lead back here."""
        return isinstance(self.opener, ir.Join) and self.opener.loop

    @property
    def cold(self) -> bool:
        """Whether this is a side exit."""
        return isinstance(self.opener, ir.Arm) and self.opener.cold

    @property
    def tail_call(self) -> ir.Let | None:
        """The call whose result the block returns at once. Anything put after it would cost a frame."""
        match self.block.statements[-1:], self.block.terminator:
            case (ir.Let(var, _, ir.Call(_, args)) as call,), ir.Ret(result) if args and var == result:
                return call
        return None


class Nest:
    """`function` is `original` with distinct names. `order` has each block after all that lead to it,
    back edges aside.

    A *value* is a machine word, named after the variable that first held it. A wrapper has several. A join
    point's parameter is its arguments' value if they agree; otherwise, and in a loop, it is a *merge*.
    """

    def __init__(self, original: ir.Def) -> None:
        self.original = original
        self.function, self.names = distinct(original)
        self.joins: dict[str, Node] = {}
        self.lets: dict[str, ir.Let] = {}
        self.types: dict[str, ir.Type] = {ir.ERASED: ir.ERASED}
        self.values: dict[str, tuple[str, ...]] = {ir.ERASED: (ir.ERASED,)}
        self.scalars: set[str] = set()  # The values whose type rules out an object.
        self.order: list[Node] = []
        for param in self.function.params:
            self._define(param.name, param.type)
        self._visit([Node(self.function.body, None, None, 0)])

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

    def _visit(self, path: list[Node]) -> None:
        node = path[-1]
        self.order.append(node)
        for index, param in enumerate(node.params):
            self._define(param.name, param.type)
            if node.jumps and not node.loop:
                passed = zip(*(self.values[jump.args[index]] for jump in node.jumps), strict=True)
                words = zip(passed, self.values[param.name], strict=True)
                self.values[param.name] = tuple(each[0] if len(set(each)) == 1 else own for each, own in words)
        for statement in node.block.statements:
            if isinstance(statement, ir.Let):
                self._bind(statement)
            elif isinstance(statement, ir.Join):
                self.joins[statement.name] = Node(statement.body, node, statement, len(path))
                node.children.append(self.joins[statement.name])
        match node.block.terminator:
            case ir.Case(arms=arms):
                node.successors = [Node(arm.body, node, arm, len(path)) for arm in arms]
                node.children += node.successors
            case ir.Jmp(name) as jump:
                target = self.joins[name]
                node.successors = [target]
                target.jumps.append(jump)
                if target.depth < len(path):
                    path[target.depth].siblings.append(target)
        # Arms can jump to any join point, and a join point only to one declared before it.
        for child in reversed(node.children):
            path.append(child)
            self._visit(path)
            path.pop()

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
