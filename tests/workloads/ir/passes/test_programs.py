"""The passes on whole programs: random ones, the shipped ones, and Lean's own output."""

from collections import Counter
from pathlib import Path

import pytest
from checks.ground_oracle import compare_with_lean
from checks.pass_oracle import check_order, random_order
from checks.random_programs import random_program

from dropbench import workloads
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.passes.registry import PASSES, optimize
from dropbench.workloads.ir.text.parser import parse, read

PROGRAMS = Path(workloads.__file__).with_name("programs")


def runs(name, *passes, arg=20):
    """The program as it is, and then after each further pass."""
    program = read(PROGRAMS / f"{name}.ir")
    return [interpret(optimize(program, passes[:count]), "run", arg) for count in range(len(passes) + 1)]


def test_any_order_keeps_a_random_program_right_and_every_pass_fires():
    fired = Counter()
    for seed in range(80):
        fired.update(check_order(random_program(seed), random_order(seed), "main", (0, 1)))
    assert all(fired[name] >= 10 for name in PASSES), fired


@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("*.ir")), ids=lambda path: path.stem)
def test_any_order_keeps_a_shipped_program_right(path):
    for order in (list(PASSES), random_order(path.stem)):
        assert check_order(read(path), order, "run", (5,))


@pytest.mark.parametrize("name", PASSES)
def test_a_pass_finds_nothing_more_in_its_own_output(name):
    for seed in range(5):
        once = PASSES[name](optimize(random_program(seed), list(PASSES)[: list(PASSES).index(name)])).program
        assert PASSES[name](once).program == once


def test_closed_terms_allocates_once_and_ground_never():
    plain, lifted, static = runs("constants", "closed-terms", "ground")
    assert plain.counts.allocations > 100
    assert lifted.counts.allocations == 0 < lifted.startup.allocations
    assert static.counts.allocations == static.startup.allocations == 0
    assert static.static_bytes == lifted.startup.peak_bytes


def test_stack_promote_saves_allocations_and_devirtualize_decrements():
    plain, promoted, direct = (run.counts for run in runs("temporaries", "stack-promote", "devirtualize"))
    assert (plain.allocations, promoted.allocations, promoted.stack_objects) == (81, 1, 80)
    assert plain.decrements == promoted.decrements == direct.decrements + 40


def test_uncount_leaks_what_free_locals_frees():
    plain, leaking, freed = (run.counts for run in runs("scratch", "uncount", "free-locals"))
    assert (plain.leaked, leaking.leaked, freed.leaked) == (0, 20, 0)
    assert plain.peak_bytes == freed.peak_bytes < leaking.peak_bytes
    assert freed.increments < plain.increments


def test_refcount_pairs_and_sink_each_save_increments():
    plain, paired, sunk = (run.counts.increments for run in runs("side_exits", "refcount-pairs", "sink"))
    assert plain > paired > 10 * sunk > 0


def test_sink_clears_the_unique_paths_of_leans_merge_sort():
    def counts_on_unique_arms(program):
        found = 0
        for function in (decl for decl in program.decls if isinstance(decl, ir.Def) and decl.imported):
            for block in walk.blocks(function.body):
                values = [each.expr for each in block.statements if isinstance(each, ir.Let)]
                if values and isinstance(values[-1], ir.IsShared):
                    (unique,) = (arm.body for arm in block.terminator.arms if not arm.cold)
                    found += sum(isinstance(each, ir.Dec | ir.DecNz) for each in unique.statements)
        return found

    program = read(PROGRAMS / "merge_sort.ir")
    assert counts_on_unique_arms(program) == 6
    assert counts_on_unique_arms(optimize(program, ["refcount-pairs", "sink"])) == 0
    plain, _, sunk = (run.counts for run in runs("merge_sort", "refcount-pairs", "sink"))
    assert plain.increments - sunk.increments == plain.decrements - sunk.decrements > 0


def test_passes_reach_the_limit_of_nesting():
    lines = ["def main (n : u8) : u8 :=", " let x : obj := ctor_0.0.1[Cell];", " sset x[0, 0] : u8 := n;", " inc x;"]
    for depth in range(1, ir.MAX_NESTING + 1):
        exit_ = ["cold Bool.true[1] →", " dec x;", " dec x;", " ret n"]
        lines += [" " * depth + line for line in ("case n : u8 of", *exit_, "Bool.false[0] →")]
    lines += [" " * (ir.MAX_NESTING + 1) + line for line in ("dec x;", "dec x;", "ret n")]
    for name, outcome in ((name, run(parse("\n".join(lines)))) for name, run in PASSES.items()):
        assert interpret(outcome.program, "main", 0).answer == 0, name
    assert interpret(optimize(parse("\n".join(lines)), PASSES), "main", 0).counts.increments == 0


@pytest.mark.needs("lean", "cc")
def test_ground_accepts_and_lays_out_what_lean_does(tmp_path):
    agreement = compare_with_lean(Path(__file__).with_name("Ground.lean"), tmp_path)
    assert 50 < agreement.statics < agreement.constants - 15
