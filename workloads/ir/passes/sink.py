"""HHVM's sinkIncRefs. A `cold` arm is a side exit, and a trace runs on through the one arm that is not."""

from collections import defaultdict

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.flow import Node
from dropbench.workloads.ir.passes.analysis.credits import Credits, Release, count_credits
from dropbench.workloads.ir.passes.refcount_pairs import cancel
from dropbench.workloads.ir.passes.rewrite import Patch, Rewritten, each_function


def sink(program: ir.Program) -> Rewritten:
    """Move an `inc` that only side exits consume into those exits, and delete its hot `decnz`.

    Safe: another reference keeps the value alive along the trace, and nothing there asks whether it is
    unique. Each exit starts by taking the references that it had, so from then on no count differs. An arm
    has one way in, so the critical edges that HHVM must rule out cannot arise.
    """
    return each_function(program, lambda patch: _sink(patch, count_credits(patch.nest, program)))


def _sink(patch: Patch, credits: Credits) -> None:
    on_trace: dict[int, list[Release]] = defaultdict(list)
    for release in credits.releases:
        if release.on_trace:
            on_trace[id(release.inc)].append(release)
    off_trace: set[Node] = set()
    sunk: list[Release] = []
    for node in patch.nest.order:  # A trace's blocks come in order, so each exit gets its copies in order.
        if node.cold or node.parent in off_trace:
            off_trace.add(node)
        for inc in (each for each in node.block.statements if isinstance(each, ir.Inc)):
            pairs = on_trace[id(inc)]
            if node in off_trace:
                patch.note(inc, False, "it is in an exit already")
            elif not pairs:
                patch.note(inc, False, "no decrement on its trace gives it back")
            elif movable := [pair for pair in pairs if not _obstacle(pair)]:
                exits = [exit_ for pair in movable for exit_ in pair.exits]
                for exit_ in exits:
                    patch.insert(exit_.block, 0, ir.Inc(inc.var, line=inc.line))
                count = len(set(exits))
                patch.note(inc, True, f"moved into {count} exit{'s' * (count > 1)}")
                sunk += movable
            else:
                patch.note(inc, False, _obstacle(pairs[0]))
    cancel(patch, sunk)


def _obstacle(pair: Release) -> str:
    if pair.obstacle:
        return pair.obstacle
    if not pair.exits:
        return "no exit lies before its decrement; refcount-pairs deletes such pairs"
    if isinstance(pair.dec, ir.Dec):
        return "its decrement is not a decnz; run refcount-pairs first"
    return ""
