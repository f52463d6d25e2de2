"""Swift's stack promotion, which prepares the way for `devirtualize`."""

from dataclasses import replace

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.passes.analysis.escape import Escapes
from dropbench.workloads.ir.passes.analysis.lifetimes import Lifetimes
from dropbench.workloads.ir.passes.analysis.sites import Sites
from dropbench.workloads.ir.passes.rewrite import Patch, Rewritten, applied, patches


def stack_promote(program: ir.Program) -> Rewritten:
    """Allocate in the frame each constructor that does not escape it, and mark where its life ends.

    Safe: the object is counted and destroyed as before. Every reference to it is in this frame, in a
    callee that keeps none, or in another promoted object. So it is dead after their last mention, which is
    where the marker goes, and no loop brings it back to its own slot.
    """
    functions = {patch: Sites(patch.nest) for patch in patches(program)}
    escapes = Escapes(program, functions.values(), look_through=True)
    for sites in functions.values():
        _keep_destructors_known(sites, escapes)
    for patch, sites in functions.items():
        _promote(patch, sites, escapes)
    return applied(program, functions)


def _keep_destructors_known(sites: Sites, escapes: Escapes) -> None:
    """A `deinit` finds its destructor by name, so no other shape of that name may join the stack."""
    function = sites.nest.function
    in_use = {each.name for each in sites.nest.instructions() if isinstance(each, ir.Deinit)}
    fields = walk.destructors(function)
    for let in sites.placed("heap"):
        assert isinstance(let.expr, ir.Ctor)
        if (name := let.expr.shape.name) in in_use and fields[name] != len(let.expr.args):
            escapes.add(function.name, let.var, f"deinit[{name}] already stands for another shape")


def _promote(patch: Patch, sites: Sites, escapes: Escapes) -> None:
    promoted = 0
    for let in sites.placed("heap"):
        assert isinstance(let.expr, ir.Ctor)
        if cause := escapes.cause(patch.nest.function.name, let.var):
            patch.note(let, False, f"it escapes: {cause}")
        else:
            patch.note(let, True, "it does not escape")
            patch.replace(let, replace(let, expr=replace(let.expr, place="stack")))
            promoted |= sites.bit[let.var]
    if promoted:
        for end in Lifetimes(sites, promoted, sites.held_by).by_dataflow():
            patch.insert(end.block, end.index, ir.EndStack(end.site.var, line=end.site.line))
