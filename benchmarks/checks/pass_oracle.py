"""Holds the passes to the interpreter, for the tests and for benchmarks/passes.py."""

import random

from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.passes.registry import PASSES, run_passes
from dropbench.workloads.ir.text.parser import parse
from dropbench.workloads.ir.text.printer import show


def random_order(seed):
    """Every pass, shuffled, and a few of them a second time."""
    rng = random.Random(f"order {seed}")
    names = [*PASSES, *rng.sample(list(PASSES), 3)]
    rng.shuffle(names)
    return names


def check_order(program, names, entry, args):
    """Run the program after each pass that changes it, and return the names of those that did.

    `run_passes` verifies, and the interpreter raises at a use after free, a double free or a counted leak.
    """
    answers = [interpret(program, entry, arg).answer for arg in args]
    fired, may_leak = set(), False
    for name, outcome in run_passes(program, names):
        changed = outcome.program != program
        assert changed == any(remark.applied for remark in outcome.remarks), f"{name} misreports"
        may_leak = name != "free-locals" and (may_leak or (changed and name == "uncount"))
        program = outcome.program
        if changed:
            fired.add(name)
        if changed or name == "free-locals":
            runs = [interpret(program, entry, arg) for arg in args]
            assert [run.answer for run in runs] == answers, f"{name} changes the answer"
            assert may_leak or not any(run.counts.leaked + run.startup.leaked for run in runs), f"{name} leaks"
    assert parse(show(program)) == program
    return fired
