"""Holds compiled code to the interpreter in this process, for the tests and for benchmarks/programs.py."""

from functools import cache

from checks.random_programs import random_program
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.heap.install import install
from dropbench.kernels.programs.loader import Loaded, Memory, count
from dropbench.kernels.programs.lowering.unit import lower
from dropbench.kernels.toolchain.build import compiled
from dropbench.workloads.ir.entry import runnable
from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.passes.registry import PASSES, optimize
from dropbench.workloads.ir.verify.verifier import verify
from dropbench.workloads.spec import Spec


@cache
def memory():
    return Memory(heap_bytes=16 << 20, stack_bytes=256 << 10, flat=True)


def load(programs, entry, *, counting=True):
    """Each program's timed build, paired with its counting build. They are compiled together."""
    for program in programs:
        verify(program)
    units = [lower(runnable(program, entry, 0), entry) for program in programs]
    wanted = [[unit.timed("flat"), *[unit.counting()] * counting] for unit in units]
    compiled([build for each in wanted for build in each])
    pairs = zip(units, wanted, strict=True)
    return [[Loaded(build.entry(), unit.layout, memory()) for build in each] for unit, each in pairs]


@cache
def strategy(name):
    return builds.built(resolve(Spec(name)), "flat")


def run(timed, arg, strategy_name="dfs"):
    """The answer, and how many objects are left that no constant holds."""
    install(strategy(strategy_name))
    with timed.fresh():
        timed.start_up()
        timed.run(arg)
        return timed.answer, memory().blocks_in_use() - timed.persistent_objects


def assert_agree(program, entry, loaded, args):
    timed, counting = loaded
    for arg in args:
        expected, tally = interpret(program, entry, arg), count(counting, arg)
        assert (tally.outcome.answer, tally.outcome.counts) == (expected.answer, expected.counts), arg
        assert tally.outcome.startup.allocations == expected.startup.allocations
        assert run(timed, arg) == (expected.answer, tally.left_objects)


def assert_random_programs_agree(seeds):
    """A third go as generated, a third through every pass, and a third leak by design."""
    arms = [(), tuple(PASSES), ("uncount", "stack-promote")]
    programs = [optimize(random_program(seed), arms[seed % 3]) for seed in seeds]
    for program, loaded in zip(programs, load(programs, "main"), strict=True):
        assert_agree(program, "main", loaded, range(6))
