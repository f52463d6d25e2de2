import random
from textwrap import indent

import pytest
from checks.random_programs import random_text
from ir_samples import FEATURES, branches, shipped

from dropbench.errors import InputError
from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.interpret.traps import MemoryFault, Trap
from dropbench.workloads.ir.text.parser import parse
from dropbench.workloads.ir.verify import effects, ownership
from dropbench.workloads.ir.verify.verifier import verify
from dropbench.workloads.programs.catalog import PROGRAMS


def function(body):
    """Lines are written between bars. `p` is owned, `b` borrowed and `c` a condition."""
    head = "extern both (o : obj) (l : @& obj) : u8\ndef f (p : obj) (b : @& obj) (c : u8) : tobj :=\n"
    return parse(head + indent(body.replace("|", "\n"), " "), "f.ir")


UNIQUE = "let s : u8 := isShared p|case s : u8 of|Bool.true ->| ret p|Bool.false ->| "
PAIR = "ctor_0[Pair] p _|"
TWICE = "j :=| case c : u8 of| Bool.true ->|  ret _| Bool.false ->|  ret p|case c : u8 of|"


@pytest.mark.parametrize(
    "body",
    [
        "let x : tobj := proj[0] p|inc x|dec p|ret x",
        "let x : tobj := proj[0] b|inc x|decnz x|ret p",
        "let x : tobj := proj[0] p|inc x|let y : tobj := proj[0] p|dec y|ret p",
        UNIQUE + "let x : tobj := proj[0] p| dec x| set p[0] := _| ret p",
        UNIQUE + "let x : tobj := proj[0] p| del p| ret x",
        TWICE + "Bool.true ->| dec p| jmp j|Bool.false ->| jmp j",
        "let x : tobj := proj[0] p|inc x|dec p|case x : tobj of|List.nil ->| ret _|default ->| ret x",
        "loop j (x : tobj) :=| case c : u8 of| a[0] ->|  ret p| b[1] ->|  let y : tobj := proj[1] x|  jmp j y|jmp j p",
        "j (t : tagged) :=| let x : obj := ctor_0[Two] t t| ret x|jmp j p",
        "let x : obj := ctor_1[Some] p|case x : obj of|None[0] ->| ret _|Some[1] ->| ret x",
        "let m : obj := manual " + PAIR + "j :=| let x : tobj := proj[0] p| ret _|jmp j",
        "let m : obj := manual " + PAIR + "let s : u8 := isShared p|ret _",
        "inc p|⊥",
    ],
)
def test_a_balanced_function_is_accepted(body):
    verify(function(body))


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("ret q", 1, "no variable q"),
        ("j :=| jmp j|jmp j", 2, "only a 'loop' can jump to itself"),
        ("let p : u8 := 1|ret _", 1, "already in scope"),
        ("let x : u8 := 256|ret p", 1, "does not fit"),
        ("let x : tobj := f p|ret x", 1, "takes 3 arguments"),
        ("ret c", 1, "c is u8, where tobj is needed"),
        ("let x : obj := pap f p|ret x", 1, "owned, boxed values"),
        ("let x : obj := ctor_244[Big] p|ret x", 1, "limited to tag 243"),
        ("ret _", 1, "p leaks"),
        ("j :=| ret _|jmp j", 3, "p leaks"),
        ("dec p|ret p", 2, "no reference to it is held"),
        ("dec p|ret b", 2, "no reference to it is held"),
        ("let x : tobj := proj[0] p|dec p|inc x|ret x", 3, "nothing keeps it alive"),
        ("let x : u8 := both p p|ret _", 1, "nothing keeps it alive"),
        ("decnz p|ret _", 1, "may give up the last reference"),
        ("let s : u8 := isShared b|ret p", 1, "isShared needs a reference"),
        ("set p[0] := _|ret p", 1, "may be shared"),
        (UNIQUE + "inc p| del p| ret p", 7, "may be shared"),
        (UNIQUE + "set p[0] := _| ret p", 7, "a field leaks"),
        (UNIQUE + "let x : tobj := proj[0] p| dec x| ret p", 8, "after its field 0 was spent"),
        (TWICE + "Bool.true ->| jmp j|Bool.false ->| jmp j", 4, "p leaks"),
        ("loop j :=| inc p| jmp j|jmp j", 1, "do not restore"),
        ("let t : obj := stack " + PAIR + "ret t", 2, "has no endstack"),
        ("let t : obj := stack " + PAIR + "endstack t|ret _", 2, "still refers to t"),
        ("let t : obj := stack " + PAIR + "let h : obj := ctor_0[H] t|endstack t|ret h", 3, "still refers to t"),
        ("let t : obj := stack " + PAIR + "dec t|endstack t|endstack t|ret _", 4, "has had its endstack"),
        ("let t : obj := stack " + PAIR + "inc t|deinit[Pair] t|⊥", 3, "still refers to t"),
        ("let t : obj := stack " + PAIR + "deinit[Other] t|⊥", 2, "no single destructor"),
        ("loop j (o : tobj) :=| let t : obj := stack ctor_0[Cell] o| jmp j t|jmp j p", 2, "made again"),
        ("let x : tobj := proj[0] p|let y : tobj := proj[0] x|let z : tobj := proj[0] y|dec p|inc y|⊥", 5, "nothing"),
        (UNIQUE + "let x : tobj := proj[0] p| let y : tobj := proj[0] x| inc y| dec y| dec x| inc y| ⊥", 11, "nothing"),
        ("let m : obj := manual " + PAIR + "free m|free m|ret _", 3, "freed twice"),
        ("let m : obj := manual " + PAIR + "free m|inc p|ret p", 3, "nothing keeps it alive"),
        ("let h : obj := " + PAIR + "free h|ret _", 2, "not a manual object"),
    ],
)
def test_a_broken_rule_is_named_at_its_line(body, line, message):
    with pytest.raises(InputError, match=rf"^f\.ir:{line + 2}: in f: .*{message}"):
        verify(function(body))


@pytest.mark.parametrize("program", [FEATURES, *map(shipped, PROGRAMS)], ids=["features", *PROGRAMS])
def test_every_shipped_program_verifies(program):
    verify(program)


def test_branches_in_a_row_cost_steps_in_proportion(monkeypatch):
    steps, apply = [], effects.Effects.apply
    monkeypatch.setattr(effects.Effects, "apply", lambda *arguments: steps.append(apply(*arguments)))
    for count in (40, 80):
        steps.clear()
        verify(parse(branches(count)))
        assert count < len(steps) < 20 * count


def test_a_chain_of_fields_costs_steps_in_proportion(monkeypatch):
    steps, keeps = [], ownership.Ledger.keeps_itself
    monkeypatch.setattr(ownership.Ledger, "keeps_itself", lambda *arguments: steps.append(1) or keeps(*arguments))
    loads = (f"let x{i + 1} : obj := proj[0] x{i}" for i in range(500))
    verify(function("|".join(["let x0 : obj := proj[0] p", *loads, "ret p"])))
    assert 500 < len(steps) < 10 * 500


@pytest.mark.parametrize("place", ["", "manual "])
def test_too_many_objects_across_too_many_joins_are_refused_before_any_step(place, monkeypatch):
    lines = [f"let x{i} : obj := {place}ctor_0[Cell] _" for i in range(600)]
    lines += ["j0 :=", *(f" dec x{i}" for i in range(0 if place else 600)), " ret p"]
    lines += [f"j{i + 1} :=| jmp j{i}" for i in range(600)]
    monkeypatch.delattr(effects.Effects, "apply")
    with pytest.raises(InputError, match=r"^f\.ir:2: in f: .* over 250,000, which is the limit; split"):
        verify(function("|".join([*lines, "jmp j600"])))


@pytest.mark.parametrize("victim", ["dec x30", "dec shared", "inc shared"])
def test_merging_states_hides_no_error(victim):
    with pytest.raises(InputError, match=r"leaks|no reference"):
        verify(parse(branches(40).replace(victim, "", 1)))


def test_whatever_verifies_runs_without_a_memory_error():
    refused = 0
    for seed in range(150):
        rng, lines = random.Random(seed), random_text(seed % 30, size=8).splitlines()
        at = rng.choice([i for i, line in enumerate(lines) if line.split()[:1] in (["inc"], ["dec"])])
        if seed % 3:
            lines[at - 1 : at + 1] = lines[at], lines[at - 1]
        else:
            lines[at : at + 1] = [lines[at]] * rng.choice([0, 2])
        try:
            program = parse("\n".join(lines))
            verify(program)
        except InputError:
            refused += 1
            continue
        for arg in (0, 5):
            try:
                interpret(program, "main", arg)
            except Trap as trap:
                assert not isinstance(trap, MemoryFault), f"seed {seed}: {trap}"  # noqa: PT017
    assert 30 < refused < 130
