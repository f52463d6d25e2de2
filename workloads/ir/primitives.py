"""The primitives of Lean's runtime that programs can run: one row each, for every back end.

A signature lists parameter types and then the result's. `@` marks a borrowed parameter. `nat` is a
natural, which an implementation sees as a plain integer, and `◾` is never passed to it.
"""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.hashes import MULTIPLIER, SHIFT, mix_hash

NAT_LIMIT = 2**63
NAT = "nat"


@dataclass(frozen=True)
class Primitive:
    """Either arithmetic, as `python` and `llvm`, or a `routine` that each back end's heap has by that name.

    `llvm` computes `%r` from `%a` and `%b`, all i64, and may call a routine instead. An integer result is
    then cut to its type's width, and a natural one must be under `NAT_LIMIT`.
    """

    signature: str
    python: Callable[..., int] | None = None
    llvm: str = ""
    routine: str = ""
    lender: int | None = None  # If set, the result is only borrowed, from this argument.

    @cached_property
    def kinds(self) -> list[str]:
        """The signature's types, with `nat` and without `@`."""
        return self.signature.replace("@", "").split()

    def declaration(self, name: str) -> ir.Extern:
        """The signature as Lean would print it."""
        *types, result = ("tobj" if kind == NAT else kind for kind in self.kinds)
        marks = (word.startswith("@") for word in self.signature.split())
        params = (ir.Param(f"x_{i}", *pair) for i, pair in enumerate(zip(types, marks, strict=False), 1))
        return ir.Extern(name, tuple(params), result)


def _lines(*lines: str) -> str:
    return "\n".join(lines)


def _compare(predicate: str) -> str:
    return _lines(f"%t = icmp {predicate} i64 %a, %b", "%r = zext i1 %t to i64")


def _divide(opcode: str, by_zero: str) -> str:
    return _lines(
        "%t = icmp eq i64 %b, 0",
        "%d = select i1 %t, i64 1, i64 %b",
        f"%q = {opcode} i64 %a, %d",
        f"%r = select i1 %t, i64 {by_zero}, i64 %q",
    )


_COPY = "%r = add i64 %a, 0"
_LOG2 = _lines("%o = or i64 %a, 1", "%z = call i64 @llvm.ctlz.i64(i64 %o, i1 true)", "%r = sub i64 63, %z")


def _common(kind: str) -> dict[str, Primitive]:
    """What naturals and fixed-width integers do alike."""
    result = kind.removeprefix("@")
    binary, test = f"{kind} {kind} {result}", f"{kind} {kind} u8"
    return {
        "add": Primitive(binary, operator.add, "%r = add i64 %a, %b"),
        "div": Primitive(binary, lambda a, b: a // b if b else 0, _divide("udiv", "0")),
        "mod": Primitive(binary, lambda a, b: a % b if b else a, _divide("urem", "%a")),
        "land": Primitive(binary, operator.and_, "%r = and i64 %a, %b"),
        "lor": Primitive(binary, operator.or_, "%r = or i64 %a, %b"),
        "xor": Primitive(binary, operator.xor, "%r = xor i64 %a, %b"),
        "log2": Primitive(f"{kind} {result}", lambda a: (a | 1).bit_length() - 1, _LOG2),
        "decEq": Primitive(test, operator.eq, _compare("eq")),
        "decLt": Primitive(test, operator.lt, _compare("ult")),
        "decLe": Primitive(test, operator.le, _compare("ule")),
    }


def _naturals() -> dict[str, Primitive]:
    """Overflow saturates, so that the check against `NAT_LIMIT` sees it."""
    binary, rows = "@nat @nat nat", _common("@nat")
    monus = "%r = call i64 @llvm.usub.sat.i64(i64 %a, i64 {})"
    bound = "%s = call i64 @llvm.umin.i64(i64 %b, i64 63)"
    product = _lines(
        "%p = call {i64, i1} @llvm.umul.with.overflow.i64(i64 %a, i64 %b)",
        "%v = extractvalue {i64, i1} %p, 0",
        "%t = extractvalue {i64, i1} %p, 1",
        "%r = select i1 %t, i64 -1, i64 %v",
    )
    left = _lines(bound, "%r = call i64 @llvm.ushl.sat.i64(i64 %a, i64 %s)")
    return rows | {
        "beq": rows["decEq"],
        "ble": rows["decLe"],
        "sub": Primitive(binary, lambda a, b: max(a - b, 0), monus.format("%b")),
        "pred": Primitive("@nat nat", lambda a: max(a - 1, 0), monus.format(1)),
        "mul": Primitive(binary, operator.mul, product),
        "divExact": Primitive("@nat @nat ◾ nat", rows["div"].python, rows["div"].llvm),
        "shiftLeft": Primitive(binary, lambda a, b: a << min(b, 63), left),
        "shiftRight": Primitive(binary, operator.rshift, _lines(bound, "%r = lshr i64 %a, %s")),
        "pow": Primitive(binary, lambda a, b: pow(a, min(b, 63)), routine="power"),
        "gcd": Primitive(binary, math.gcd, routine="gcd"),
    }


_WIDTHS = {"UInt8": "u8", "UInt16": "u16", "UInt32": "u32", "UInt64": "u64", "USize": "usize"}


def _integers(kind: str) -> dict[str, Primitive]:
    binary, bits = f"{kind} {kind} {kind}", 8 * ir.INTEGER_BYTES[kind]
    bound = f"%s = and i64 %b, {bits - 1}"
    return _common(kind) | {
        "sub": Primitive(binary, operator.sub, "%r = sub i64 %a, %b"),
        "mul": Primitive(binary, operator.mul, "%r = mul i64 %a, %b"),
        "neg": Primitive(f"{kind} {kind}", operator.neg, "%r = sub i64 0, %a"),
        "complement": Primitive(f"{kind} {kind}", operator.invert, "%r = xor i64 %a, -1"),
        "shiftLeft": Primitive(binary, lambda a, b: a << b % bits, _lines(bound, "%r = shl i64 %a, %s")),
        "shiftRight": Primitive(binary, lambda a, b: a >> b % bits, _lines(bound, "%r = lshr i64 %a, %s")),
    }


def _conversions() -> Iterator[tuple[str, str]]:
    yield "USize.ofNat32", "@nat ◾ usize"
    for name, kind in _WIDTHS.items():
        yield f"{name}.ofNat", f"@nat {kind}"
        yield f"{name}.ofNatLT", f"@nat ◾ {kind}"
        yield f"{name}.ofBitVec", f"nat {kind}"
        yield f"{name}.toNat", f"{kind} nat"
        yield f"{name}.toBitVec", f"{kind} nat"
        yield f"Bool.to{name}", f"u8 {kind}"
        yield from ((f"{name}.to{other}", f"{kind} {to}") for other, to in _WIDTHS.items() if other != name)


_MIX = _lines(
    f"%k = mul i64 %b, {MULTIPLIER}",
    f"%s = lshr i64 %k, {SHIFT}",
    "%f = xor i64 %k, %s",
    f"%m = xor i64 %f, {MULTIPLIER}",
    "%h = xor i64 %a, %m",
    f"%r = mul i64 %h, {MULTIPLIER}",
)

PRIMITIVES: dict[str, Primitive] = {
    **{f"Nat.{name}": row for name, row in _naturals().items()},
    **{f"{owner}.{name}": row for owner, kind in _WIDTHS.items() for name, row in _integers(kind).items()},
    **{name: Primitive(signature, int, _COPY) for name, signature in _conversions()},
    "strictAnd": _common("u8")["land"],
    "strictOr": _common("u8")["lor"],
    "mixHash": Primitive("u64 u64 u64", mix_hash, _MIX),
    "Array.mkEmpty": Primitive("◾ @nat obj", routine="array_empty"),
    "Array.emptyWithCapacity": Primitive("◾ @nat obj", routine="array_empty"),
    "Array.replicate": Primitive("◾ nat tobj obj", routine="array_replicate"),
    "Array.mk": Primitive("◾ tobj obj", routine="array_of_list"),
    "Array.toList": Primitive("◾ obj tobj", routine="array_to_list"),
    "Array.size": Primitive("◾ @obj nat", routine="size"),
    "Array.usize": Primitive("◾ @obj usize", routine="size"),
    "Array.push": Primitive("◾ obj tobj obj", routine="array_push"),
    "Array.pop": Primitive("◾ obj obj", routine="array_pop"),
    "Array.getInternal": Primitive("◾ @obj @nat ◾ tobj", routine="array_get"),
    "Array.uget": Primitive("◾ @obj usize ◾ tobj", routine="array_get"),
    "Array.get!Internal": Primitive("◾ @tobj @obj @nat tobj", routine="array_get_or"),
    "Array.getInternalBorrowed": Primitive("◾ @obj @nat ◾ tobj", routine="array_peek", lender=1),
    "Array.ugetBorrowed": Primitive("◾ @obj usize ◾ tobj", routine="array_peek", lender=1),
    "Array.get!InternalBorrowed": Primitive("◾ @tobj @obj @nat tobj", routine="array_peek_or", lender=2),
    "Array.set": Primitive("◾ obj @nat tobj ◾ obj", routine="array_set"),
    "Array.uset": Primitive("◾ obj usize tobj ◾ obj", routine="array_set"),
    "Array.set!": Primitive("◾ obj @nat tobj obj", routine="array_try_set"),
    "Array.swap": Primitive("◾ obj @nat @nat ◾ ◾ obj", routine="array_swap"),
    "Array.swapIfInBounds": Primitive("◾ obj @nat @nat obj", routine="array_try_swap"),
    "ByteArray.mk": Primitive("obj obj", routine="bytes_of_array"),
    "ByteArray.size": Primitive("@obj nat", routine="size"),
    "ByteArray.get!": Primitive("@obj @nat u8", routine="bytes_get"),
    "String.length": Primitive("@obj nat", routine="string_length"),
    "String.utf8ByteSize": Primitive("@obj nat", routine="string_bytes"),
    "String.hash": Primitive("@obj u64", routine="string_hash"),
}


def signature(program: ir.Program, name: str) -> ir.Decl | None:
    """The declaration of `name`. A primitive needs none, and Lean's own trace has none for library code."""
    if name not in program.by_name and name in PRIMITIVES:
        return PRIMITIVES[name].declaration(name)
    return program.by_name.get(name)
