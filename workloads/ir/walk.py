"""Questions about the syntax that the verifier, the passes and the back ends all ask."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dropbench.workloads.ir import syntax as ir


def blocks(root: ir.Block) -> Iterator[ir.Block]:
    """`root` and every block nested in it, each before those inside it."""
    pending = [root]
    while pending:
        block = pending.pop()
        yield block
        inner = [statement.body for statement in block.statements if isinstance(statement, ir.Join)]
        if isinstance(block.terminator, ir.Case):
            inner += [arm.body for arm in block.terminator.arms]
        pending += reversed(inner)


def instructions(root: ir.Block) -> Iterator[ir.Statement | ir.Terminator]:
    """Every statement and terminator in `root`, at any depth."""
    for block in blocks(root):
        yield from block.statements
        yield block.terminator


def operands(node: ir.Expr | ir.Statement | ir.Terminator) -> tuple[str, ...]:
    """The variables that `node` itself reads, in order: not `◾`, and nothing from nested blocks."""
    if isinstance(node, ir.Let):
        return operands(node.expr)
    names = [node.var] if hasattr(node, "var") else []
    names += [node.value] if isinstance(node, ir.Set | ir.USet | ir.SSet) else getattr(node, "args", ())
    return tuple(name for name in names if name != ir.ERASED)


def references(decl: ir.Decl) -> list[str]:
    """The declarations that `decl` names, with repeats."""
    if isinstance(decl, ir.Def):
        values = (node.expr for node in instructions(decl.body) if isinstance(node, ir.Let))
        return [value.name for value in values if isinstance(value, ir.Call | ir.Pap)]
    atoms: Iterable[ir.Atom] = ()
    match decl.term if isinstance(decl, ir.Static) else None:
        case ir.StaticCtor(_, fields) | ir.StaticArray(fields):
            atoms = fields
        case ir.StaticClosure(name, args):
            atoms = (name, *args)
        case ir.StaticName(prefix, parts):
            atoms = (prefix, *(part.name for part in parts if isinstance(part, ir.Alias)))
        case ir.Alias(name):
            atoms = (name,)
    return [atom for atom in atoms if isinstance(atom, str)]


def reachable(program: ir.Program, entry: str) -> ir.Program:
    """The part of `program` that `entry` can reach, in the same order."""
    found, pending = {entry}, [entry]
    while pending:
        if decl := program.by_name.get(pending.pop()):
            fresh = set(references(decl)) - found
            found |= fresh
            pending += fresh
    return replace(program, decls=tuple(decl for decl in program.decls if decl.name in found))


def destructors(function: ir.Def) -> dict[str, int]:
    """The number of fields that `deinit[NAME]` releases, for each NAME that it may use in `function`.

    A name shared by stack objects with different numbers of fields has no known destructor.
    """
    counts: dict[str, set[int]] = {}
    for node in instructions(function.body):
        if isinstance(node, ir.Let) and isinstance(node.expr, ir.Ctor) and node.expr.place == "stack":
            counts.setdefault(node.expr.shape.name, set()).add(len(node.expr.args))
    return {name: min(seen) for name, seen in counts.items() if len(seen) == 1}


def leaves(type_: ir.Type) -> list[str]:
    """The types of the machine words that hold a value: one, or a wrapper's parts flattened."""
    if isinstance(type_, str):
        return [type_]
    return [leaf for part in type_.fields for leaf in leaves(part)]
