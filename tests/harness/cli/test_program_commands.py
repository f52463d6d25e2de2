import csv
import json
import subprocess
from pathlib import Path

import pytest
from checks.compiled_oracle import assert_agree, load
from ir_samples import FEATURES, LEAN_ANSWERS, shipped

from dropbench.kernels.lean.importer import export
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.passes.registry import optimize
from dropbench.workloads.ir.text.parser import parse, read
from dropbench.workloads.ir.verify.verifier import verify
from dropbench.workloads.programs.catalog import path_of

ORDINARY = Path(__file__).with_name("Ordinary.lean")
QUICK = ["--workers", "1", "--budget", "0.01", "--no-instructions", "--out", "out"]
LEAKY = "from dropbench.kernels.objects import *\ndef drop(root, parameter):\n    is_last_reference(root)\n"


def lean(*arguments):
    return subprocess.run(["lean", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def rows():
    with Path("out/summary.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "options", [[], ["--interpret"], pytest.param(["-s", "lean", "-a", "malloc"], marks=pytest.mark.needs("lean"))]
)
def test_eval_prints_the_answer_alone(cli, options):
    arg, answer = LEAN_ANSWERS["binary-trees"]
    ran = cli("eval", path_of("binary-trees"), "--entry", "run", arg, *options)
    assert (ran.returncode, ran.stdout) == (0, f"{answer}\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eval", FEATURES.source, 16 * 10**9 + 4], "in depth: the recursion is too deep"),
        (["eval", FEATURES.source, 6, "--interpret", "--timeout", 0.05], "raise --timeout"),
        (["eval", "absent.ir", 1], "cannot read"),
        (["eval", ORDINARY, 1], "dropbench import"),
        (["eval", "quicksort", "many"], "expected a whole number"),
        (["run", "-w", FEATURES.source], "needs an argument"),
        (["run", "-w", "quick-sort"], "did you mean 'quicksort'"),
        (["run", "-w", "quicksort", "-s", "floor"], "dead graphs only"),
        (["run", "-w", f"{FEATURES.source}:arg=2", "-a", "malloc"], "need -a flat"),
        (["import", ORDINARY, "-o", ORDINARY], "would overwrite"),
    ],
)
def test_what_cannot_run_is_refused_in_one_line(cli, arguments, message):
    ran = cli(*arguments)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert message in ran.stderr


def test_inspect_gives_the_interpreters_counts(cli):
    facts = json.loads(cli("inspect", "binary_trees:arg=7", "--json").stdout)
    expected = interpret(shipped("binary-trees"), "run", 7)
    assert facts["answer"] == expected.answer
    assert facts["cascades"] == {str(size): times for size, times in expected.counts.cascades.items()}
    for name in ("allocations", "increments", "decrements", "peak_bytes"):
        assert facts[name] == getattr(expected.counts, name)


def test_a_run_times_each_arm_and_gives_a_wrong_cell_no_time(cli):
    Path("leaky.py").write_text(LEAKY)
    workloads = ["-w", "binary-trees:arg=9", "-w", "binary-trees:arg=3,expect=1"]
    ran = cli("run", *workloads, "-s", "dfs", "-s", "leaky.py", "--passes", "ground", *QUICK)
    plain, ground, *wrong = rows()
    assert ran.returncode == 3
    assert [row["status"] for row in wrong] == ["leak"] * 2 + ["wrong answer"] * 4
    assert not any(row["elapsed_ns"] for row in wrong)
    assert all(float(row[name]) > 0 for row in (plain, ground) for name in ("elapsed_ns", "startup_ns", "peak_bytes"))
    assert [float(row["startup_allocations"]) for row in (plain, ground)] == [1, 0]


def test_a_leak_shows_on_a_real_allocator_too(cli):
    Path("leaky.py").write_text(LEAKY)
    allocations = interpret(shipped("binary-trees"), "run", 2).counts.allocations
    ran = cli("eval", "binary-trees", 2, "-s", "leaky.py", "-a", "malloc")
    assert f"{allocations:,} objects too few" in ran.stderr


def test_a_wild_access_that_verifies_is_caught_before_it_runs_natively(cli):
    Path("wild.ir").write_text("def run (n : tagged) : tobj :=\n let x : tagged := proj[0] n\n ret x\n")
    assert "wild.ir:2: in run: a tagged value is used as an object" in cli("eval", "wild.ir", 1).stderr


@pytest.mark.needs("lean")
@pytest.mark.parametrize("name", LEAN_ANSWERS)
def test_the_recorded_answers_are_leans_own(name):
    arg, answer = LEAN_ANSWERS[name]
    assert lean("--run", path_of(name).with_suffix(".lean"), arg) == f"{answer}\n"


@pytest.mark.needs("lean")
def test_import_reproduces_a_shipped_program():
    assert export(path_of("merge-sort").with_suffix(".lean"), "run") == shipped("merge-sort")


@pytest.mark.needs("lean")
def test_an_ordinary_program_gives_leans_answers_after_import(cli):
    assert cli("import", ORDINARY, "--entry", "run", "-o", "ordinary.ir").returncode == 0
    program, args = read(Path("ordinary.ir")), [0, 1, 20, 33]
    answers = [interpret(program, "run", arg).answer for arg in args]
    assert answers == [int(line) for line in lean("--run", ORDINARY, *args).split()]
    assert_agree(program, "run", load([program], "run")[0], args)


@pytest.mark.needs("lean")
def test_import_without_an_entry_gives_all_the_files_own_code_and_no_more():
    program = export(ORDINARY)
    defined = [decl for decl in program.decls if isinstance(decl, ir.Def)]
    assert {"main", "average", "«app»"} <= {decl.name for decl in defined}
    assert not any(decl.imported for decl in defined)
    optimize(program, ["all"])


@pytest.mark.needs("lean")
def test_leans_own_trace_parses_verifies_and_runs():
    arg, answer = LEAN_ANSWERS["derivatives"]
    program = parse(lean("-Dtrace.compiler.ir.result=true", path_of("derivatives").with_suffix(".lean")))
    verify(program)
    assert interpret(program, "run", arg).answer == answer


@pytest.mark.needs("lean")
@pytest.mark.parametrize(
    ("text", "message"),
    [("def f (n : Nat) : Nat := m", "bad.lean:1:25: error"), ("def f (n : Int) := n", "f is not a function Nat → Nat")],
)
def test_import_says_what_lean_cannot_export(cli, text, message):
    Path("bad.lean").write_text(text)
    ran = cli("import", "bad.lean", "--entry", "f", "-o", "bad.ir")
    assert (ran.returncode, Path("bad.ir").exists()) == (2, False)
    assert message in ran.stderr


@pytest.mark.parametrize("command", [("inspect", "~$heap.csv"), ("eval", "~nobody-at-all/p.ir", 1, "--interpret")])
def test_a_tilde_that_names_no_user_is_part_of_the_path(cli, command):
    result = cli(*command)
    assert result.returncode == 2
    assert command[1] in result.stderr
