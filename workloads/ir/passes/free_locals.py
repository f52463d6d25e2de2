"""MimIR's FreeLocals. It adds frees to code that leaks, and has nothing to do with counts."""

from collections import Counter, defaultdict
from collections.abc import Callable

from networkx.utils import UnionFind

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.flow import Instruction
from dropbench.workloads.ir.passes.analysis.calls import lender
from dropbench.workloads.ir.passes.analysis.credits import count_credits
from dropbench.workloads.ir.passes.analysis.escape import Escapes
from dropbench.workloads.ir.passes.analysis.lifetimes import Lifetimes
from dropbench.workloads.ir.passes.analysis.sites import Sites
from dropbench.workloads.ir.passes.rewrite import Patch, Rewritten, applied, patches


def free_locals(program: ir.Program) -> Rewritten:
    """Free each `manual` object that does not escape, where control passes from live to dead.

    Safe: only this frame can reach the object, and a block is dead only if no path from it mentions the
    object or a field borrowed from it. Dead blocks lead only to dead blocks, so each path frees it once.
    """
    functions = {patch: Sites(patch.nest) for patch in patches(program)}
    escapes = Escapes(program, functions.values(), look_through=False)
    for patch, sites in functions.items():
        local = 0
        for let in sites.placed("manual"):
            if cause := escapes.cause(patch.nest.function.name, let.var):
                patch.note(let, False, f"it is {cause}")
            else:
                local |= sites.bit[let.var]
        if local:
            _free(patch, sites, local, _mentions(program, sites))
    return applied(program, functions)


def _free(patch: Patch, sites: Sites, local: int, mentions: Callable[[Instruction], int]) -> None:
    places: Counter[str] = Counter()
    for end in Lifetimes(sites, local, mentions).by_nest():
        patch.insert(end.block, end.index, ir.Free(end.site.var, line=end.site.line))
        places[end.site.var] += 1
    for let in sites.each(local):
        if count := places[let.var]:
            patch.note(let, True, f"it does not escape, and is freed in {count} place{'s' * (count > 1)}")
        else:
            patch.note(let, False, "no path from it returns")


def _mentions(program: ir.Program, sites: Sites) -> Callable[[Instruction], int]:
    """Our `free` releases fields too. So using a value that nothing else is known to keep alive is a
    mention of every object that might be what does.
    """
    nest = sites.nest
    related: UnionFind[str] = UnionFind()
    credits = count_credits(nest, program)
    for each in nest.instructions():
        if isinstance(each, ir.Jmp):
            for pair in nest.passed(each):
                related.union(*filter(credits.is_mortal, pair))
        elif isinstance(each, ir.Set) or (isinstance(each, ir.Let) and _links(each.expr)):
            linked = (value for var in (each.var, *walk.operands(each)) for value in nest.values[var])
            related.union(*filter(credits.is_mortal, linked))
    keepers: dict[str, int] = defaultdict(int)
    for var, bit in sites.bit.items():
        keepers[related[var]] |= bit
    # A field that was spent from under its object must be made good before the free, at a time we cannot see.
    indebted = {related[value] for value in credits.overdrawn}
    tail_calls = {id(node.tail_call) for node in nest.order}

    def mentions(instruction: Instruction) -> int:
        mentioned = 0
        for var in walk.operands(instruction):
            for value in nest.values[var]:
                mentioned |= sites.bit.get(value, 0)
                if related[value] in indebted and id(instruction) not in tail_calls:
                    mentioned |= keepers[related[value]]
        for value in credits.unsupported.get(id(instruction), ()):
            mentioned |= keepers[related[value]]
        return mentioned

    return mentions


def _links(expr: ir.Expr) -> bool:
    """Whether the result holds an operand, or is held by one."""
    return isinstance(expr, ir.Ctor | ir.Proj) or lender(expr) is not None
