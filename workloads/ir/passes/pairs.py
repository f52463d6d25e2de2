"""Taking increment and decrement pairs off a trace, for both of the passes that do."""

from collections import Counter
from dataclasses import replace

from dropbench.workloads.ir.passes.analysis.credits import Release
from dropbench.workloads.ir.passes.rewrite import Patch


def cancel(patch: Patch, pairs: list[Release]) -> None:
    """Delete both ends of each pair. An `inc[n]` keeps whatever part of it is not paired."""
    taken = Counter(id(pair.inc) for pair in pairs)
    for pair in pairs:
        patch.replace(pair.dec)
        left = pair.inc.count - taken[id(pair.inc)]
        patch.replace(pair.inc, *([replace(pair.inc, count=left)] if left else []))
