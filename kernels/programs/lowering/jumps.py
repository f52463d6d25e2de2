"""Join points, loops and tail calls, in a language without `goto`.

Every jump is in tail position. So it assigns its target's parameters, sets `label`, and falls out of the
enclosing `if`s to a test of that label, which LLVM then threads into a direct branch.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from dropbench.kernels.layout import WORD
from dropbench.kernels.programs.lowering.context import APPLY, Context, Group
from dropbench.kernels.programs.lowering.steps import Steps, Types, assign, literal
from dropbench.workloads.ir import flow
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.interpret import traps

# Python allows 100 levels of indentation and 20 of loops. Past these, nodes are written side by side.
_MAX_DEPTH, _MAX_LOOPS, _MAX_ARMS = 60, 12, 32


def define(context: Context, group: Group) -> list[str]:
    """The native function for a group."""
    return _Writer(context, group).write()


class _Writer:
    def __init__(self, context: Context, group: Group) -> None:
        self.context, self.group = context, group
        self.lines: list[str] = []
        self.depth = 0
        self.loops: list[int | None] = []  # The label at the head of each open `while`, if it has only one.
        self.members = {name: Steps(context, context.graphs[name], f"v{at}_") for name, at in group.labels.items()}
        self.base, self.steps = 0, next(iter(self.members.values()))

    def write(self) -> list[str]:
        group, shared = self.group, len(self.members) > 1
        arguments = [f"a{index}" for index in range(group.words)]
        parameters = ["label", *arguments] if shared else arguments
        self._add("@native()")
        with self._indented(f"def {group.name}({', '.join(parameters)}):"):
            self._add(f"# {', '.join(map(ascii, self.members))}")
            if not shared:
                self._add("label = -1")
            if group.loops:
                with self._loop(0, group.end if shared else 1, head=None if shared else 0):
                    for name in self.members:
                        with self._indented(f"if label == {group.labels[name]}:" if shared else "if True:"):
                            self._member(name, arguments)
            else:
                self._member(next(iter(self.members)), arguments)
            self._add("return unreachable()")
        return self.lines

    def _member(self, name: str, arguments: list[str]) -> None:
        self.base, self.steps = self.group.labels[name], self.members[name]
        function = self.steps.graph.function
        names = self._parameters(function.params)
        self._add(*assign(names, arguments[: len(names)]))
        if not function.params:
            constant = f"at({self.context.constants[name]})"
            self._add(f"begin_constant({constant}, {self.steps.site(traps.CIRCULAR, 0)})")
        if size := self.steps.frame_bytes:
            self._add(f"frame = open_frame({size}, {self.steps.site(traps.TOO_DEEP, 0)})")
        self._nested(self.steps.graph.nodes[0])

    def _nested(self, node: flow.Node) -> None:
        """A node with all that is inside it."""
        if self.depth > _MAX_DEPTH or len(self.loops) > _MAX_LOOPS or len(node.successors) > _MAX_ARMS:
            self._side_by_side(node)
            return
        self._node(node, inline_arms=True)
        for join in node.joins:
            label = self.base + join.index
            with self._indented(f"if label == {label}:"):
                if join.join and join.join.loop:
                    with self._loop(label, label + 1, head=label):
                        self._nested(join)
                else:
                    self._nested(join)

    def _side_by_side(self, root: flow.Node) -> None:
        self._node(root, inline_arms=False)
        with self._loop(self.base + root.index + 1, self.base + root.end, head=None):
            for node in self.steps.graph.nodes[root.index + 1 : root.end]:
                with self._indented(f"if label == {self.base + node.index}:"):
                    self._node(node, inline_arms=False)

    def _node(self, node: flow.Node, *, inline_arms: bool) -> None:
        self.steps.enter(node.join.params if node.join else ())
        name, checked = self.steps.graph.function.name, False
        for step, types in node.steps:
            callee = _callee(step)
            if callee and isinstance(step, ir.Let) and name not in self.context.constants:
                if callee in self.members and step is node.tail_call:
                    words = self.steps.words(getattr(step.expr, "args", ()), types)
                    self._close_frame()
                    self._go(self.group.labels[callee], [f"a{i}" for i in range(len(words))], words)
                    return
                if not checked and self.context.may_recurse(name, callee):
                    self._add(f"check_stack({self.steps.site(traps.TOO_DEEP, step.line)})")
                    checked = True
            match step:
                case ir.Case():
                    self._case(node, step, types, inline_arms)
                case ir.Jmp(_, args):
                    (target,) = node.successors
                    names = self._parameters(target.join.params if target.join else ())
                    self._go(self.base + target.index, names, self.steps.words(args, types))
                case ir.Ret(var):
                    self._return(self.steps.words((var,), types))
                case ir.Unreachable():
                    self._add(f"return {self.steps.fail(traps.UNREACHABLE, step.line)}")
                case _:
                    self._add(*self.steps.lines(step, types))

    def _case(self, node: flow.Node, case: ir.Case, types: Types, inline_arms: bool) -> None:
        (tag,) = self.steps.words((case.var,), types)
        self._add(f"tag = {f'tag_of({tag})' if case.type in ir.BOXED_TYPES else tag}")
        arms = list(zip(node.tags, node.successors, case.arms, strict=True))
        tested = [(tag, target, arm) for tag, target, arm in arms if tag is not None and target is not node.fallback]
        no_tag = [] if node.fallback else [f"return {self.steps.fail(traps.NO_TAG, case.line)}"]
        if not inline_arms:
            self._add(f"label = {self.base + node.fallback.index if node.fallback else -1}")
            self._add(*(f"if tag == {literal(n)}: label = {self.base + target.index}" for n, target, _ in tested))
            self._add(*(f"if label < 0: {line}" for line in no_tag))
            return
        for position, (number, target, arm) in enumerate(tested):
            rest = (other.cold for _, later, other in arms if later is node.fallback or later.index > target.index)
            hint = "unlikely" if arm.cold else "likely" if all(rest) else ""
            with self._indented(f"{'elif' if position else 'if'} {hint}(tag == {literal(number)}):"):
                self._nested(target)
        with self._indented("else:" if tested else "if True:"):
            self._add(*no_tag)
            if node.fallback:
                self._nested(node.fallback)

    def _go(self, label: int, names: list[str], words: list[str]) -> None:
        self._add(*assign(names, words), "continue" if self.loops[-1:] == [label] else f"label = {label}")

    def _return(self, words: list[str]) -> None:
        function, (first, *rest) = self.steps.graph.function, words
        self._close_frame()
        self._add(*(f"store(at({self.context.results_at + WORD * i}), {word})" for i, word in enumerate(rest)))
        if not function.params:
            if function.type in ir.BOXED_TYPES:
                self._add(f"persist({first})")
            first = f"end_constant(at({self.context.constants[function.name]}), {first})"
        self._add(f"return {first}")

    def _close_frame(self) -> None:
        if self.steps.frame_bytes:
            self._add("close_frame(frame)")

    def _parameters(self, params: Iterable[ir.Param]) -> list[str]:
        return [name for param in params for name in self.steps.names(param.name, param.type)]

    @contextmanager
    def _loop(self, first: int, end: int, *, head: int | None) -> Iterator[None]:
        """Goes round again if the body leaves a label from `first` up to `end`."""
        self.loops.append(head)
        with self._indented("while forever():"):
            start = len(self.lines)
            yield
            # With only `continue` to go round, the end of the body is a plain way out, which LLVM can thread.
            direct = head is not None and f"label = {head}" not in map(str.strip, self.lines[start:])
            self._add("break" if direct else f"if not {first} <= label < {end}: break")
        self.loops.pop()

    @contextmanager
    def _indented(self, header: str) -> Iterator[None]:
        self._add(header)
        self.depth += 1
        yield
        self.depth -= 1

    def _add(self, *lines: str) -> None:
        self.lines += (" " * self.depth + line for line in lines)


def _callee(step: flow.Instruction) -> str | None:
    value = step.expr if isinstance(step, ir.Let) else None
    return value.name if isinstance(value, ir.Call) else APPLY if isinstance(value, ir.App) else None
