import pytest

from dropbench.harness.plan.suite import Suite
from dropbench.workloads.ir.passes.registry import PASSES

PROGRAM = """
def origin : obj :=
  let zero : tagged := 0;
  let pair : obj := ctor_0[Pair] zero zero;
  ret pair

def same : obj :=
  let pair : obj := origin;
  ret pair

def sum : tobj :=
  let one : tagged := 1;
  let two : tobj := Nat.add one one;
  ret two
"""


@pytest.fixture
def program(tmp_path):
    (tmp_path / "p.ir").write_text(PROGRAM)
    return tmp_path / "p.ir"


def statics(text):
    return [line.split()[1] for line in text.splitlines() if line.startswith("static ")]


def test_opt_prints_each_static_and_alias(cli, program):
    done = cli("opt", program, "--passes", "ground")
    assert (done.returncode, statics(done.stdout), done.stderr) == (0, ["origin", "same"], "")


def test_opt_runs_exactly_the_passes_named(cli, program):
    assert statics(cli("opt", program, "--passes", "sink, uncount").stdout) == []


def test_output_goes_to_the_file_and_explanations_to_standard_error(cli, program, tmp_path):
    done = cli("opt", program, "--passes", "ground", "-o", "out.ir", "--explain")
    assert done.stdout == ""
    assert statics((tmp_path / "out.ir").read_text()) == ["origin", "same"]
    assert f"{program}:11: ground: in sum: left `def sum`: `let two" in done.stderr
    assert done.stderr.endswith("ground: transformed 2 of 3 candidates\n")


@pytest.mark.parametrize(
    ("text", "passes", "message"),
    [
        (PROGRAM, "grund", "did you mean 'ground'"),
        ("", "ground", "has no declarations"),
        ("def f (x : obj) : obj :=\n  dec x;\n  ret x", "sink", "p.ir:3"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(cli, program, tmp_path, text, passes, message):
    program.write_text(text)
    done = cli("opt", program, "--passes", passes, "-o", "out.ir")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not (tmp_path / "out.ir").exists()


def test_the_built_in_suite_has_every_pass_alone_prepared_and_with_all():
    names = list(PASSES)
    wanted = [[first, f"{first},{second}", "all"] for first, second in zip(names[::2], names[1::2], strict=True)]
    assert [grid.passes for grid in Suite.read("passes").grids()] == wanted
