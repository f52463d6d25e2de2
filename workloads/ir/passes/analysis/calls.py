"""Facts about calls and other expressions that do not depend on where they stand."""

import networkx as nx

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.primitives import NAT_LIMIT, PRIMITIVES


def recursive_groups(program: ir.Program) -> dict[str, int]:
    """A number for each declaration, equal for those that can reach one another. Callees come first."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(program.by_name)
    graph.add_edges_from((decl.name, name) for decl in program.decls for name in walk.references(decl))
    groups = nx.strongly_connected_components(graph)  # Tarjan's algorithm finishes callees first.
    return {name: number for number, group in enumerate(groups) for name in sorted(group)}


def lender(expr: ir.Expr) -> str | None:
    """The argument that keeps a call's result alive, for a primitive that only lends it."""
    if isinstance(expr, ir.Call) and (row := PRIMITIVES.get(expr.name)) and row.lender is not None:
        return expr.args[row.lender]
    return None


def is_immediate(let: ir.Let, types: dict[str, ir.Type]) -> bool:
    """Whether the value costs nothing to make or count: a small literal or box, a bare tag, a constant."""
    match let.expr:
        case ir.Num(value):
            return value < NAT_LIMIT or let.type in ir.SCALAR_BYTES
        case ir.Ctor():
            return not let.expr.allocates
        case ir.Box(var):
            return types[var] in ir.TAGGED_WHEN_BOXED
    return isinstance(let.expr, ir.Call) and not let.expr.args
