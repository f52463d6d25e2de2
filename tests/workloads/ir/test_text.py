import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ir_samples import FEATURES, nested, shipped

from dropbench.errors import InputError
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.text import parser
from dropbench.workloads.ir.text.parser import parse, read
from dropbench.workloads.ir.text.printer import show
from dropbench.workloads.ir.verify.verifier import verify
from dropbench.workloads.programs.catalog import PROGRAMS

CLEAN = """\
def pick (x : @& tobj) (w : ◾) : tobj :=
  case x : tobj of
  cold List.nil[0] →
    ⊥
  default →
    let y : tobj := «odd name»._redArg x ◾;
    ret y
"""


@pytest.mark.parametrize("program", [FEATURES, *map(shipped, PROGRAMS)], ids=["features", *PROGRAMS])
def test_printing_and_parsing_round_trip(program):
    assert parse(show(program)) == program


@given(st.text())
def test_any_string_round_trips(text):
    program = ir.Program((ir.Static("text", "obj", ir.Str(text)),))
    assert parse(show(program)) == program


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("\n", '  -- a "comment\n\n').replace(";", ""),
        CLEAN.replace("◾", "_").replace("→", "->").replace("⊥", "unreachable"),
        CLEAN.replace(" : ", ":").replace("pick (", "pick  (").replace("):", ") :"),
        "[Compiler.IR] [result]\n" + "".join(f"    {line}\n" for line in CLEAN.splitlines()),
    ],
    ids=["windows", "tabs", "comments", "ascii", "spacing", "trace"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, typed):
    (tmp_path / "typed.ir").write_bytes(typed.encode())
    assert show(read(tmp_path / "typed.ir")) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def f : u8 :=\n  let x : u9 := 1\n  ret x", "2: unknown type 'u9'"),
        ("def f : u8 :=\n  let x : u8 := 1", "2: the block ends here without a ret"),
        ("def f : u8 :=\n  ret _\n  ret _", "3: this follows the end of its block"),
        ("def f : u8 :=\n  drop x\n  ret _", "2: 'drop' starts no instruction"),
        ("def f : u8 :=\n  ret x y", "2: expected the end of the line, found 'y'"),
        ("def f (x : u8) : u8 :=\n  case x : u8 of\n", "2: this case has no arms"),
        ('\nstatic s : obj := "open', '2: " is never closed'),
        ('static s : obj := "\\q"', "1: unknown escape"),
        ("static s : obj := ctor_0.0.2[S] bytes[01]", "1: the constructor has 2 scalar bytes, but 1"),
        ("extern f : u8\nextern f : u8", "2: f is already declared on line 1"),
        ("extern app (a : obj) (b : obj) : obj", "1: a call of app would read as the keyword"),
        ("theorem t : True", "1: expected def, extern or static"),
        ("def f : tobj :=\n let x : tobj := " + "9" * 5000, "2: a number has 5000 digits"),
        ("extern f : " + "struct {" * 99, "1: structs nest more than 32 deep"),
        ("x" * (parser.MAX_LINE_CHARACTERS + 1), "1: a line may have at most"),
        (nested(ir.MAX_NESTING + 1), f"blocks nest more than {ir.MAX_NESTING} deep"),
    ],
    ids=range(16),
)
def test_an_error_gives_file_line_and_cause(text, message):
    with pytest.raises(InputError, match=r"^bad\.ir:\d+: ") as raised:
        parse(text, "bad.ir")
    assert message in str(raised.value)


def test_a_file_that_is_missing_huge_or_not_text_is_refused(tmp_path):
    (tmp_path / "wide.ir").write_text(CLEAN, encoding="utf-16")
    with (tmp_path / "huge.ir").open("wb") as huge:
        huge.truncate(2 * parser.MAX_BYTES)
    for name, message in (("none", "cannot read"), ("wide", "not UTF-8"), ("huge", "the limit")):
        with pytest.raises(InputError, match=message):
            read(tmp_path / f"{name}.ir")


def test_the_deepest_nesting_allowed_suits_every_walker():
    program = parse(nested(ir.MAX_NESTING))
    assert parse(show(program)) == program
    verify(program)
    assert interpret(program, "run", 499).answer == 499


def test_a_long_body_does_not_recurse():
    conses = (f" let x{i + 1} : obj := ctor_1[List.cons] _ x{i}" for i in range(12_000))
    program = parse("\n".join(["def run (x0 : tobj) : tobj :=", *conses, " dec x12000", " ret _"]))
    verify(program)
    assert interpret(program, "run", 0).counts.cascades == {12_000: 1}


def mutated(text, rng):
    lines, words = text.splitlines(), text.split()
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(lines))
        line, cut = lines[at], rng.randint(0, len(lines[at]))
        lines[at] = rng.choice(
            [
                "",
                f"{line}\n{line}",
                rng.choice(lines),
                line[:cut],
                line[:cut] + rng.choice('"«»[]{}(:;\\-\0 9◾') + line[cut + 1 :],
                line.replace(rng.choice(line.split() or "?"), rng.choice(words), 1),
                line.replace(rng.choice(line.split() or "?"), rng.choice(line.split() or "?"), 1),
            ]
        )
    return "\n".join(lines)


def test_a_damaged_program_runs_or_is_refused_in_one_line():
    text, rng, ran = show(FEATURES), random.Random(0), 0
    for _ in range(400):
        try:
            program = parse(mutated(text, rng))
            assert parse(show(program)) == program
            verify(program)
            interpret(program, "run", 32 + rng.randrange(4), max_steps=2000)
            ran += 1
        except InputError as error:
            assert len(str(error).splitlines()) == 1  # noqa: PT017
    assert 0 < ran < 400
