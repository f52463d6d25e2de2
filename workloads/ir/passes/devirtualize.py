"""Swift's ReleaseDevirtualizer, in its form from before December 2024: one forward scan of each block."""

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.passes.rewrite import Patch, Rewritten, each_function
from dropbench.workloads.ir.text.printer import show_instruction


def devirtualize(program: ir.Program) -> Rewritten:
    """Turn the last release of a stack object into a direct call of its destructor.

    Safe: the object must be dead at its marker. If nothing between a release and the marker can release
    anything, that release was the final one, whatever the count's history.
    """
    return each_function(program, _scan)


def _scan(patch: Patch) -> None:
    destructors = walk.destructors(patch.nest.function)
    for node in patch.nest.order:
        # The candidate release, or else the reason for having none.
        candidate: ir.Dec | str = "no release precedes it in its block"
        for statement in node.block.statements:
            match statement:
                case ir.EndStack():
                    if isinstance(candidate, str):
                        patch.note(statement, False, candidate)
                    else:
                        _attempt(patch, candidate, statement, destructors)
                    candidate = f"no release follows `{show_instruction(statement)}`"
                case ir.Dec(var) if _references(patch.nest.types[var]) == 1:
                    candidate = statement
                case ir.Dec(var) if _references(patch.nest.types[var]) > 1:
                    candidate = f"`dec {var}` releases several references"
                case ir.Deinit() | ir.Del() | ir.Free():
                    candidate = f"`{show_instruction(statement)}` deallocates explicitly"
                case ir.Let(_, _, ir.Call() | ir.App()):
                    candidate = f"`{show_instruction(statement)}` may release something"


def _attempt(patch: Patch, release: ir.Dec, marker: ir.EndStack, destructors: dict[str, int]) -> None:
    nest = patch.nest
    site = nest.lets.get(nest.values[marker.var][0])
    if not site or not isinstance(site.expr, ir.Ctor) or nest.references(release.var) != [site.var]:
        patch.note(marker, False, f"`dec {release.var}` is not certain to release this object")
    elif (name := site.expr.shape.name) not in destructors:
        patch.note(marker, False, f"no destructor is known: stack objects named [{name}] differ in shape")
    else:
        var, type_ = release.var, nest.types[release.var]
        steps: list[ir.Statement] = []
        while isinstance(type_, ir.Struct):
            index = next(index for index, part in enumerate(type_.fields) if _references(part))
            part, type_ = nest.names.fresh(f"{release.var}_"), type_.fields[index]
            steps.append(ir.Let(part, type_, ir.Unpack(index, var), line=release.line))
            var = part
        patch.replace(release, *steps, ir.Deinit(name, var, line=release.line))
        patch.note(marker, True, f"`dec {release.var}` is the final release")


def _references(type_: ir.Type) -> int:
    return sum(leaf in ir.REFERENCE_TYPES for leaf in walk.leaves(type_))
