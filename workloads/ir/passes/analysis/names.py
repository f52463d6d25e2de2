"""Give every binding in a function a name of its own, so that an analysis can key its facts by name."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk

_Node = TypeVar("_Node", bound=ir.Expr | ir.Statement | ir.Terminator)


class Names:
    """A supply of names that are not yet taken."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._next: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        """`stem` with the lowest number that makes it new."""
        number = self._next.get(stem, 0)
        while f"{stem}{number}" in self._taken:
            number += 1
        self._next[stem] = number + 1
        self._taken.add(f"{stem}{number}")
        return f"{stem}{number}"


def renamed(node: _Node, names: dict[str, str]) -> _Node:
    """A copy of `node` that reads other variables. What it binds, and its nested blocks, are untouched."""
    if isinstance(node, ir.Let):
        return ir.Let(node.var, node.type, renamed(node.expr, names), line=node.line)  # type: ignore[return-value]
    fields: dict[str, Any] = dict(vars(node))
    for key in ("var", "value") if isinstance(node, ir.Set | ir.USet | ir.SSet) else ("var",):
        if key in fields:
            fields[key] = names.get(fields[key], fields[key])
    if "args" in fields:
        fields["args"] = tuple(names.get(arg, arg) for arg in fields["args"])
    return type(node)(**fields)


def distinct(function: ir.Def) -> tuple[ir.Def, Names]:
    """A copy of `function` in which no name is bound twice and no instruction is shared."""
    taken = [param.name for param in function.params]
    for node in walk.instructions(function.body):
        if isinstance(node, ir.Let):
            taken.append(node.var)
        elif isinstance(node, ir.Join):
            taken += [node.name, *(param.name for param in node.params)]
    supply = Names(taken)
    # The IR forbids shadowing, so the latest binding of a name is the one in scope.
    variables = {param.name: param.name for param in function.params}
    labels: dict[str, str] = {}

    def bind(name: str, latest: dict[str, str]) -> str:
        latest[name] = supply.fresh(f"{name}_") if name in latest else name
        return latest[name]

    def copy(block: ir.Block) -> ir.Block:
        statements: list[ir.Statement] = []
        for statement in block.statements:
            if isinstance(statement, ir.Join):
                name = bind(statement.name, labels)
                params = tuple(replace(p, name=bind(p.name, variables)) for p in statement.params)
                statements.append(replace(statement, name=name, params=params, body=copy(statement.body)))
                labels[statement.name] = name
            elif isinstance(statement, ir.Let):
                expr = renamed(statement.expr, variables)
                var = bind(statement.var, variables)
                statements.append(ir.Let(var, statement.type, expr, line=statement.line))
            else:
                statements.append(renamed(statement, variables))
        end = renamed(block.terminator, variables)
        if isinstance(end, ir.Case):
            end = replace(end, arms=tuple([replace(arm, body=copy(arm.body)) for arm in end.arms]))
        elif isinstance(end, ir.Jmp):
            end = replace(end, target=labels[end.target])
        return ir.Block(tuple(statements), end)

    return replace(function, body=copy(function.body)), supply
