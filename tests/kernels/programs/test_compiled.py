import itertools
from functools import partial

import pytest
from checks.compiled_oracle import assert_agree, assert_random_programs_agree, load, run
from ir_samples import FEATURES, LEAN_ANSWERS, nested, shipped

import dropbench
from dropbench.errors import InputError
from dropbench.kernels.catalog.strategies import STRATEGIES
from dropbench.kernels.programs.lowering import unit
from dropbench.workloads.ir.interpret import interpreter
from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.interpret.traps import Trap
from dropbench.workloads.ir.primitives import NAT_LIMIT, PRIMITIVES
from dropbench.workloads.ir.syntax import ERASED, INTEGER_BYTES
from dropbench.workloads.ir.text.parser import parse

OURS = [name for name, each in STRATEGIES.items() if each.source and not each.is_bound and not each.recycles]


@pytest.fixture(scope="module")
def programs():
    return dict(zip(LEAN_ANSWERS, load([shipped(name) for name in LEAN_ANSWERS], "run"), strict=True))


@pytest.fixture(scope="module")
def features():
    return load([FEATURES], "run")[0]


@pytest.mark.parametrize("strategy", OURS)
@pytest.mark.parametrize("name", LEAN_ANSWERS)
def test_a_shipped_program_gives_leans_answer_and_leaks_nothing(programs, name, strategy):
    arg, answer = LEAN_ANSWERS[name]
    assert run(programs[name][0], arg, strategy) == (answer, 0)


@pytest.mark.parametrize("strategy", [name for name, each in STRATEGIES.items() if each.recycles])
def test_a_strategy_that_recycles_is_built_into_its_program_and_leaks_nothing(strategy):
    arg, answer = LEAN_ANSWERS["binary-trees"]
    assert dropbench.inspect(f"binary-trees:arg={arg}", strategy)["answer"] == answer


@pytest.mark.parametrize("name", LEAN_ANSWERS)
def test_a_counting_build_counts_what_the_interpreter_does(programs, name):
    assert_agree(shipped(name), "run", programs[name], [0, LEAN_ANSWERS[name][0]])


def test_closures_statics_locals_and_recursion_agree_with_the_interpreter(features):
    assert_agree(FEATURES, "run", features, [16 * n + choice for n in (0, 2, 5) for choice in range(6)])


def test_seeded_random_programs_agree_with_the_interpreter():
    assert_random_programs_agree(range(3))


def test_mutual_tail_calls_take_no_stack(features):
    assert run(features[0], 16 * 10**7 + 3) == (1, 0)


@pytest.mark.parametrize(
    ("choice", "n", "status", "message"),
    [
        (4, 10**9, "stack overflow", "in depth: the recursion is too deep"),
        (5, 2**32, "overflow", "in run: a natural number needs more than 63 bits"),
        (6, 0, "out of memory", "the heap is exhausted"),
        (7, 2**58, "out of memory", "the heap is exhausted"),
        (8, 0, "unsupported", "UInt64.toFloat is not implemented"),
        (9, 0, "error", "a constant needs its own value"),
        (10, 0, "error", "reached ⊥"),
    ],
)
def test_a_run_with_no_answer_says_why_in_every_back_end(features, monkeypatch, choice, n, status, message):
    monkeypatch.setattr(interpreter, "MAX_DEPTH", 1000)
    monkeypatch.setattr(interpreter, "MAX_HEAP_BYTES", 1 << 16)
    for attempt in (partial(run, features[0]), partial(interpret, FEATURES, "run")):
        with pytest.raises(Trap, match=message) as raised:
            attempt(16 * n + choice)
        assert raised.value.status == status


def test_nesting_past_pythons_own_limits_compiles():
    loops = ["def run (n : u64) : u64 :=", " let one : u64 := 1", " let zero : u64 := 0"]
    body = ["let next : u64 := UInt64.add i21 one", "case i21 : u64 of", "done[9] ->", " ret next"]
    body += [line for i in range(9) for line in (f"again[{i}] ->", f" jmp block_{i * 5 % 22} next")]
    for level in reversed(range(22)):
        entry = f"jmp block_{level} {f'i{level - 1}' if level else 'n'}"
        body = [f"loop block_{level} (i{level} : u64) :=", *(f" {line}" for line in body), entry]
    deep, looped = parse(nested(101)), parse("\n".join([*loops, *(f" {line}" for line in body)]))
    (timed_deep,), (timed_looped,) = load([deep, looped], "run", counting=False)
    assert [run(timed_deep, n)[0] for n in (0, 59, 100, 200)] == [0, 59, 100, 99]
    assert run(timed_looped, 0) == (10, 0)


def test_a_program_too_large_to_compile_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(unit, "MAX_FUNCTION_INSTRUCTIONS", 100)
    with pytest.raises(InputError, match="at most 100 can be compiled"):
        unit.lower(parse(nested(50)), "run")


ARITHMETIC = {name: row for name, row in PRIMITIVES.items() if row.python}
EDGES = [0, 1, 2, 63, 64, 2**31 + 200, 3037000500, 2**63 - 1, 2**64 - 1]
NARROW = {"u8": "toUInt8", "u16": "toUInt16", "u32": "toUInt32", "u64": "lor zero", "usize": "toUSize"}
WIDEN = {"u8": "UInt8.toUInt64", "u16": "UInt16.toUInt64", "u32": "UInt32.toUInt64", "usize": "USize.toUInt64"}


def calculator():
    """The bytes of the argument choose a primitive and two of EDGES."""
    lines = ["def edge (i : u8) : u64 :=", " case i : u8 of"]
    for index, value in enumerate(EDGES):
        lines += [f" e[{index}] ->", f"  let v : u64 := {value}", "  ret v"]
    lines += ["def run (arg : u64) : u64 :=", " let zero : u64 := 0", f" let top : u64 := {NAT_LIMIT - 1}"]
    lines += [" let choice : u8 := UInt64.toUInt8 arg"]
    for side, shift in (("a", 8), ("b", 16)):
        lines += [f" let {side}1 : u64 := {shift}", f" let {side}2 : u64 := UInt64.shiftRight arg {side}1"]
        lines += [f" let {side}3 : u8 := UInt64.toUInt8 {side}2", f" let {side} : u64 := edge {side}3"]
        lines += [f" let {side}_{kind} : {kind} := UInt64.{how} {side}" for kind, how in NARROW.items()]
        lines += [f" let {side}4 : u64 := UInt64.land top {side}", f" let {side}_nat : tagged := UInt64.toNat {side}4"]
    lines += [" case choice : u8 of"]
    for index, (name, row) in enumerate(ARITHMETIC.items()):
        *kinds, result = row.kinds
        args = " ".join(ERASED if kind == ERASED else f"{'ab'[i]}_{kind}" for i, kind in enumerate(kinds))
        widen = (WIDEN | {"nat": "UInt64.ofNat", "u64": "UInt64.lor zero"})[result]
        lines += [f" p[{index}] ->", f"  let r : {result.replace('nat', 'tagged')} := {name} {args}"]
        lines += [f"  let wide : u64 := {widen} r", "  ret wide"]
    return parse("\n".join(lines))


def test_every_arithmetic_primitive_computes_natively_what_it_does_in_python():
    ((timed,),) = load([calculator()], "run", counting=False)
    limits = {"nat": NAT_LIMIT} | {kind: 256**size for kind, size in INTEGER_BYTES.items()}
    for index, (name, row) in enumerate(ARITHMETIC.items()):
        *kinds, result = (kind for kind in row.kinds if kind != ERASED)
        for picks in itertools.product(range(len(EDGES)), repeat=len(kinds)):
            operands = [EDGES[pick] % limits[kind] for pick, kind in zip(picks, kinds, strict=True)]
            expected, arg = row.python(*operands), int.from_bytes([index, *picks], "little")
            if result == "nat" and expected >= NAT_LIMIT:
                with pytest.raises(Trap, match="63 bits"):
                    timed.run(arg)
            else:
                timed.run(arg)
                assert timed.answer == expected % limits[result], (name, operands)
