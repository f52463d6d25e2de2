"""An adapter of our own, which brings counted programs within reach of `free-locals`."""

from dataclasses import replace

from dropbench.errors import InputError
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.passes.analysis.escape import Escapes
from dropbench.workloads.ir.passes.analysis.sites import Sites
from dropbench.workloads.ir.passes.rewrite import Patch, Rewritten, applied, patches
from dropbench.workloads.ir.verify.verifier import verify


def uncount(program: ir.Program) -> Rewritten:
    """Make each constructor that does not escape `manual`, and delete its count operations.

    Safe, but it leaks until `free-locals` has run: no other frame sees the object, and nothing reads its count.
    Its fields live longer and stay shared longer, which only sends a write that tests first to its copying arm.
    Both passes use one escape rule, so all that leaks here is freed there.
    """
    outcome = _attempt(program, may_share=True)
    return _attempt(program, may_share=False) if _has_untested_store(outcome.program) else outcome


def _attempt(program: ir.Program, *, may_share: bool) -> Rewritten:
    functions = {patch: Sites(patch.nest) for patch in patches(program)}
    escapes = Escapes(program, functions.values(), look_through=False)
    for patch, sites in functions.items():
        _uncount(patch, sites, escapes, may_share=may_share)
    return applied(program, functions)


def _has_untested_store(program: ir.Program) -> bool:
    """Whether some scalar is stored into a counted object that is neither fresh nor tested by `isShared`."""
    bodies = (decl.body for decl in program.decls if isinstance(decl, ir.Def))
    if any(isinstance(each, ir.USet | ir.SSet) for body in bodies for each in walk.instructions(body)):
        try:
            verify(program, strict_scalars=True)
        except InputError:
            return True
    return False


def _uncount(patch: Patch, sites: Sites, escapes: Escapes, *, may_share: bool) -> None:
    on_stack = sum(sites.bit[let.var] for let in sites.placed("stack"))
    uncounted = set()
    for let in sites.placed("heap"):
        assert isinstance(let.expr, ir.Ctor)
        if cause := escapes.cause(patch.nest.function.name, let.var):
            patch.note(let, False, f"it escapes: {cause}")
        elif sites.holds[let.var] & on_stack:
            patch.note(let, False, "it holds a stack object, which must be released by its marker")
        elif let.expr.args and not may_share:
            patch.note(let, False, "its fields would stay shared, and the program stores scalars without a test")
        else:
            patch.note(let, True, "it does not escape")
            patch.replace(let, replace(let, expr=replace(let.expr, place="manual")))
            uncounted.add(let.var)
    for each in patch.nest.instructions():
        if isinstance(each, ir.Inc | ir.Dec | ir.DecNz):
            # A wrapper with counted parts keeps its operation, which skips an object of count 0.
            references = patch.nest.references(each.var)
            if references and uncounted.issuperset(references):
                patch.replace(each)
