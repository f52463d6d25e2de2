"""What HHVM does before it sinks: find the decrements that cannot free, and cancel plain pairs."""

from collections import Counter
from dataclasses import replace

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.passes.analysis.credits import Release, count_credits
from dropbench.workloads.ir.passes.rewrite import Patch, Rewritten, each_function


def refcount_pairs(program: ir.Program) -> Rewritten:
    """Delete an `inc` and its `dec` with no exit between. Make any other `dec` of an `inc` a `decnz`, if
    something else holds the value at that point.

    Safe: another reference keeps the value alive from one end of a deleted pair to the other, and nothing
    between them asks whether it is unique.
    """

    def edit(patch: Patch) -> None:
        deleted = []
        for release in count_credits(patch.nest, program).releases:
            dec = release.dec
            if not release.obstacle and not release.exits:
                deleted.append(release)
                patch.note(dec, True, "deleted with its increment, as no exit lies between them")
            elif release.held and isinstance(dec, ir.Dec):
                patch.replace(dec, ir.DecNz(dec.var, line=dec.line))
                rest = release.obstacle or "an exit lies between it and its increment"
                patch.note(dec, True, f"it cannot free, so it becomes decnz; it stays because {rest}")
            else:
                patch.note(dec, False, release.obstacle or "an exit lies between it and its increment")
        cancel(patch, deleted)

    return each_function(program, edit)


def cancel(patch: Patch, pairs: list[Release]) -> None:
    """Delete both ends of each pair. An `inc[n]` keeps whatever part of it is not paired."""
    taken = Counter(id(pair.inc) for pair in pairs)
    for pair in pairs:
        patch.replace(pair.dec)
        left = pair.inc.count - taken[id(pair.inc)]
        patch.replace(pair.inc, *([replace(pair.inc, count=left)] if left else []))
