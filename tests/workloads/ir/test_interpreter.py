import struct
from textwrap import indent

import pytest
from ir_samples import FEATURES, LEAN_ANSWERS, shipped

from dropbench.errors import InputError
from dropbench.workloads.ir.interpret import interpreter
from dropbench.workloads.ir.interpret.counts import Counts
from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.interpret.traps import MemoryFault, OutOfSteps, Trap
from dropbench.workloads.ir.statics import lay_out
from dropbench.workloads.ir.text.parser import parse


def run(body):
    """Lines are written between bars, and start with `x`, an object whose field is the argument."""
    head = "def run (n : tobj) : tobj :=\n let x : obj := ctor_0[Cell] n\n"
    return interpret(parse(head + indent(body.replace("|", "\n"), " "), "r.ir"), "run", 7)


@pytest.mark.parametrize("name", LEAN_ANSWERS)
def test_a_shipped_program_gives_leans_answer(name):
    arg, answer = LEAN_ANSWERS[name]
    assert interpret(shipped(name), "run", arg).answer == answer


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ret n", ":1: in run: leak: 1 counted object is"),
        ("dec x|dec x|ret n", ":4: in run: double free"),
        ("dec x|let y : tobj := proj[0] x|ret y", ":4: in run: use after free"),
        ("let y : obj := ctor_0[Cell] x|dec x|dec y|ret n", "double free"),
        ("decnz x|ret n", "gave up the last reference"),
        ("inc x|set x[0] := n|⊥", "shared object is changed"),
        ("let y : tobj := proj[1] x|⊥", "field 1 is used"),
        ("let y : tobj := proj[0] n|⊥", "tagged value is used as an object"),
        ("let y : u8 := sproj[1, 0] x|⊥", "outside its object"),
        ("let t : obj := stack ctor_0[T] x|endstack t|⊥", "still referred to"),
        ("let t : obj := stack ctor_0[T] x|dec t|ret n", "no endstack"),
        ("let m : obj := manual ctor_0[M] x|free m|free m|⊥", "double free"),
        ("inc x|let m : obj := manual ctor_0[M] x|ret n", "leak: 1 counted"),
        ("free x|⊥", "free is given a heap object"),
    ],
)
def test_a_memory_error_is_caught_without_the_verifier(body, message):
    with pytest.raises(MemoryFault, match=message):
        run(body)


def test_counts_are_exact():
    outcome = run(
        "inc[2] x|let pair : obj := ctor_0[Pair] x x|let s : obj := stack ctor_0[S] pair|dec x|dec s|endstack s|ret n"
    )
    assert outcome.counts == Counts(2, 1, increments=1, decrements=5, peak_bytes=16 + 24, cascades={3: 1})


def test_a_manual_object_may_leak_with_what_it_holds():
    assert run("let m : obj := manual ctor_0[M] x|ret n").counts == Counts(2, peak_bytes=32, leaked=1)


def test_constants_count_as_start_up_whenever_they_are_built():
    eager_only, with_lazy = interpret(FEATURES, "run", 3), interpret(FEATURES, "run", 0)
    assert (eager_only.startup.allocations, eager_only.counts.allocations) == (2, 0)
    assert (with_lazy.startup.allocations, with_lazy.counts.allocations) == (3, 3)


def test_tail_calls_take_no_depth_but_other_calls_do(monkeypatch):
    monkeypatch.setattr(interpreter, "MAX_DEPTH", 100)
    assert interpret(FEATURES, "run", 16 * 1001 + 3).answer == 0
    with pytest.raises(Trap, match="recursion is too deep"):
        interpret(FEATURES, "run", 16 * 1001 + 4)


def test_a_budget_of_steps_stops_an_endless_loop():
    with pytest.raises(OutOfSteps):
        interpret(FEATURES, "run", 6, max_steps=1000)


@pytest.mark.parametrize(
    ("entry", "arg", "message"),
    [("rum", 0, "did you mean 'run'"), ("add3", 0, "must take one number"), ("run", 2**63, "out of range")],
)
def test_a_bad_entry_or_argument_is_refused(entry, arg, message):
    with pytest.raises(InputError, match=message):
        interpret(FEATURES, entry, arg)


def test_names_get_the_hashes_that_lean_gives_them():
    image = lay_out(
        parse('static c : obj := name a 5\nstatic a : obj := name 0 "Foo"\nstatic b : obj := name a "barbazquux1"')
    )
    hashes = [image.word(image.offsets[name] + 24) for name in "abc"]
    assert hashes == [6683580262824903658, 8129742336101400258, 3550411977944988504]


def test_statics_have_leans_layout_and_aliases_take_no_room():
    image = lay_out(parse('static s : obj := "é"\nstatic t : obj := s\nstatic r : obj := ctor_2.0.1[R] 3 t bytes[ff]'))
    string = struct.pack("<iHBB3Q8s", 0, 0, 0, 249, 3, 3, 1, "é".encode())
    assert image.data == string + struct.pack("<iHBB3Q", 0, 32, 2, 2, 7, 0, 255)
    assert (image.offsets, image.pointers) == ({"s": 0, "t": 0, "r": 40}, [56])


@pytest.mark.parametrize(
    ("term", "message"),
    [("array[1] s", "contains itself"), ("array[1] t", "t is not a static"), ('name 3 "x"', "prefix of a name")],
)
def test_a_static_that_cannot_be_laid_out_is_refused(term, message):
    with pytest.raises(InputError, match=message):
        lay_out(parse(f"static s : obj := {term}"))
