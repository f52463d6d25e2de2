"""A function as a graph of straight-line nodes, with every name resolved and every type checked.

The verifier, the interpreter, the passes and the lowering all start from this, so they agree on what it means.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from dropbench.errors import InputError
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import typecheck
from dropbench.workloads.ir.walk import blocks, destructors, operands

Instruction = ir.Statement | ir.Terminator


@dataclass(eq=False)
class Node:
    """One block: a function's body, a join point's body, or an arm of a case.

    Nodes form a tree by scope, through `parent` and `children`, and a graph by control, through `successors`.
    """

    block: ir.Block
    parent: Node | None = None
    opener: ir.Join | ir.Arm | None = None
    manuals: tuple[str, ...] = ()  # The variables in a join point's scope that `manual` bound.
    index: int = 0
    end: int = 0  # The nodes nested in this one are those from `index` up to here.
    # Each instruction that is not a join point, with the types of the variables that it reads.
    steps: list[tuple[Instruction, dict[str, ir.Type]]] = field(default_factory=list)
    successors: list[Node] = field(default_factory=list)  # A jump's target, or a case's arms.
    tags: list[int | None] = field(default_factory=list)  # Of those arms, where known.
    joins: list[Node] = field(default_factory=list)  # Those declared here, last first.

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """The statements, join points included, and then the terminator."""
        return (*self.block.statements, self.block.terminator)

    @property
    def children(self) -> list[Node]:
        """The join points as declared, and then the arms."""
        return self.joins[::-1] + (self.successors if isinstance(self.block.terminator, ir.Case) else [])

    @property
    def join(self) -> ir.Join | None:
        return self.opener if isinstance(self.opener, ir.Join) else None

    @property
    def params(self) -> tuple[ir.Param, ...]:
        """What a jump here binds."""
        return self.join.params if self.join else ()

    @property
    def loop(self) -> bool:
        """Whether a jump may lead back here."""
        return self.join is not None and self.join.loop

    @property
    def cold(self) -> bool:
        """Whether this is a side exit."""
        return isinstance(self.opener, ir.Arm) and self.opener.cold

    @property
    def returned(self) -> ir.Let | None:
        """The last step, if the block returns its value at once."""
        match self.steps[-2:]:
            case [(ir.Let(var) as let, _), (ir.Ret(result), _)] if var == result:
                return let
        return None

    @property
    def tail_call(self) -> ir.Let | None:
        """That step, if it calls a function by name. Anything put after it would cost a frame."""
        let = self.returned
        return let if let and isinstance(let.expr, ir.Call) and let.expr.args else None

    @property
    def fallback(self) -> Node | None:
        """The arm for any tag not in `tags`, or None if the text leaves that open."""
        untagged = [arm for arm, tag in zip(self.successors, self.tags, strict=True) if tag is None]
        return None if len(untagged) > 1 else (untagged or self.successors)[-1]

    def arm(self, tag: int) -> Node | None:
        """Where a case goes."""
        return self.successors[self.tags.index(tag)] if tag in self.tags else self.fallback


@dataclass(frozen=True)
class FlowGraph:
    """`nodes` starts at the entry, and only a loop's back edge leads to an earlier one."""

    function: ir.Def
    nodes: list[Node]
    destructors: dict[str, int]


def graphs(program: ir.Program) -> dict[str, FlowGraph]:
    """The graph of each definition. Raises `InputError` at the first name or type that is wrong."""
    tags = {"Bool.false": 0, "Bool.true": 1, "List.nil": 0, "List.cons": 1}
    tags |= {shape.name: shape.tag for shape, _ in constructors(program)}
    for decl in program.decls:
        if cause := typecheck.check_declaration(program, decl):
            raise fault(program, decl, decl.line, cause)
    return {decl.name: _Builder(program, decl, tags).build() for decl in program.decls if isinstance(decl, ir.Def)}


def constructors(program: ir.Program) -> Iterator[tuple[ir.Shape, bool]]:
    """Each shape that `program` builds, and whether it is an object and not only a tag."""
    for decl in program.decls:
        if isinstance(decl, ir.Static) and isinstance(decl.term, ir.StaticCtor):
            yield decl.term.shape, True
        for block in blocks(decl.body) if isinstance(decl, ir.Def) else ():
            for node in block.statements:
                if isinstance(node, ir.Let) and isinstance(node.expr, ir.Ctor):
                    yield node.expr.shape, node.expr.allocates


def where(program: ir.Program, decl: ir.Decl, line: int) -> str:
    """The start of a message. An instruction made by a pass has no line of its own."""
    return f"{program.source}:{line or decl.line}: in {decl.name}"


def fault(program: ir.Program, decl: ir.Decl, line: int, cause: str) -> InputError:
    """The error for a program that breaks a rule."""
    return InputError(f"{where(program, decl, line)}: {cause}")


class _Builder:
    def __init__(self, program: ir.Program, function: ir.Def, tags: dict[str, int]) -> None:
        self.program, self.function, self.tags = program, function, tags
        self.graph = FlowGraph(function, [], destructors(function))
        self.variables: dict[str, ir.Type] = {}  # Both scopes are stacks: `popitem` leaves a binding.
        self.joins: dict[str, Node] = {}
        self.manuals: dict[str, None] = {}

    def build(self) -> FlowGraph:
        self._fill(Node(self.function.body), self.function.params, self.function.line)
        return self.graph

    def _fill(self, node: Node, params: tuple[ir.Param, ...], line: int) -> Node:
        block, node.index = node.block, len(self.graph.nodes)
        self.graph.nodes.append(node)
        outer = len(self.variables)
        for param in params:
            self._bind(param.name, param.type, line)
        declared = []
        for statement in block.statements:
            if isinstance(statement, ir.Join):
                if statement.name in self.joins:
                    raise self._fault(statement.line, f"join point {statement.name} is already in scope")
                self.joins[statement.name] = Node(statement.body, node, statement, tuple(self.manuals))
                declared.append((statement, len(self.variables)))
                continue
            self._step(node, statement)
            if isinstance(statement, ir.Let):
                self._bind(statement.var, statement.type, statement.line)
                if isinstance(statement.expr, ir.Ctor) and statement.expr.place == "manual":
                    self.manuals[statement.var] = None
        self._step(node, block.terminator)
        for arm in block.terminator.arms if isinstance(block.terminator, ir.Case) else ():
            node.tags.append(self.tags.get(arm.name) if arm.tag is None else arm.tag)
            node.successors.append(self._fill(Node(arm.body, node, arm), (), arm.line))
        # A join point is filled last, after everything that can jump forwards to it.
        for join, in_scope in reversed(declared):
            self._leave(in_scope)
            target = self.joins[join.name] if join.loop else self.joins.pop(join.name)
            node.joins.append(self._fill(target, join.params, join.line))
            self.joins.pop(join.name, None)
        self._leave(outer)
        node.end = len(self.graph.nodes)
        return node

    def _step(self, node: Node, step: Instruction) -> None:
        try:
            types = {name: self.variables[name] for name in operands(step)}
        except KeyError as missing:
            raise self._fault(step.line, f"no variable {missing.args[0]} is in scope here") from None
        target = None
        if isinstance(step, ir.Jmp):
            if step.target not in self.joins:
                cause = f"no join point {step.target} is in scope here; only a 'loop' can jump to itself"
                raise self._fault(step.line, cause)
            node.successors.append(self.joins[step.target])
            target = node.successors[0].join
        try:
            typecheck.check(self.program, self.function, step, types, target)
        except typecheck.Mismatch as mismatch:
            raise self._fault(step.line, str(mismatch)) from None
        if isinstance(step, ir.Deinit) and step.name not in self.graph.destructors:
            raise self._fault(step.line, f"the stack objects here give [{step.name}] no single destructor")
        node.steps.append((step, types))

    def _bind(self, name: str, type_: ir.Type, line: int) -> None:
        if name in self.variables:
            raise self._fault(line, f"{name} is already in scope; give this one another name")
        self.variables[name] = type_

    def _leave(self, size: int) -> None:
        while len(self.variables) > size:
            self.manuals.pop(self.variables.popitem()[0], None)

    def _fault(self, line: int, cause: str) -> InputError:
        return fault(self.program, self.function, line, cause)
