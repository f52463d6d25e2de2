"""Lean's SimpleGroundExpr, with the one rule that 4.33 added: an `inc` of a constant is stepped over.

It accepts what Lean accepts and no more, though more would be safe, so that Lean can be its oracle.
"""

from dataclasses import dataclass, replace

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.passes.analysis.calls import recursive_groups
from dropbench.workloads.ir.passes.rewrite import Remark, Rewritten
from dropbench.workloads.ir.text.printer import show_instruction

TAGGED_LIMIT = 2**31  # Lean's C must also be right on a 32-bit machine.
NEW_ARRAY = ("Array.mkEmpty", "Array.emptyWithCapacity")
WHOLE_NAME = tuple(f"Lean.Name.mkStr{parts}" for parts in range(1, 9))


class _NotGroundError(Exception):
    """The reason that a step cannot be evaluated at compile time."""


@dataclass(frozen=True)
class _Scalar:
    type: str
    data: bytes


@dataclass(frozen=True)
class _Array:
    """An array under construction: its first `size` elements. Pushes in a chain share one list."""

    elements: list[ir.Atom]
    size: int
    room: int


def ground(program: ir.Program) -> Rewritten:
    """Replace each constant that is built only from literals and statics by a `static` declaration.

    Safe: a constant is immutable and has count 0 either way, so only the time of its making changes.
    """
    terms: dict[str, ir.Term] = {}  # With aliases resolved.
    statics: dict[str, ir.Decl] = {}
    verdicts: dict[str, Remark] = {}
    for name in recursive_groups(program):
        decl = program.by_name.get(name)
        if isinstance(decl, ir.Def) and not decl.params and decl.type in ir.REFERENCE_TYPES:
            try:
                decl = statics[name] = ir.Static(name, decl.type, _Evaluation(terms).run(decl), line=decl.line)
                reason = "it is built only from literals and statics"
            except _NotGroundError as error:
                reason = str(error)
            verdicts[name] = Remark(name, decl.line, f"def {name}", name in statics, reason)
        if isinstance(decl, ir.Static):
            terms[name] = terms[decl.term.name] if isinstance(decl.term, ir.Alias) else decl.term
    decls = tuple(statics.get(decl.name, decl) for decl in program.decls)
    remarks = tuple(verdicts[name] for name in program.by_name if name in verdicts)
    return Rewritten(replace(program, decls=decls), remarks)


class _Evaluation:
    """Runs one constant's body on symbolic values."""

    def __init__(self, terms: dict[str, ir.Term]) -> None:
        self._terms = terms
        self._values: dict[str, ir.Atom | _Scalar | _Array] = {ir.ERASED: 0}

    def run(self, constant: ir.Def) -> ir.Term:
        if constant.imported:
            raise _NotGroundError("it is imported, and Lean keeps no ground terms across modules")
        steps, end = constant.body.statements, constant.body.terminator
        if not isinstance(end, ir.Ret):
            raise _NotGroundError("its body is not straight-line code")
        for index, step in enumerate(steps):
            match step, steps[index + 1 : index + 3]:
                case ir.Let(end.var), () | (ir.Inc(end.var),):
                    assert isinstance(step, ir.Let)
                    return self._last(step)
                case ir.Let(var, _, ir.Ctor() as ctor), _ if ctor.allocates:
                    return self._structure(var, ctor, steps[index + 1 :], end)
                case ir.Let() as let, _:
                    self._values[let.var] = self._intermediate(let)
                case ir.Inc(var), _ if isinstance(self._values[var], str):
                    pass
                case _:
                    raise _unsupported(step)
        raise _NotGroundError("it does not return the last value that it makes")

    def _intermediate(self, let: ir.Let) -> ir.Atom | _Scalar | _Array:
        match let.expr:
            case ir.Call(name, ()):
                return self._static(name)
            case ir.Num(value) if isinstance(let.type, str) and let.type in ir.INTEGER_BYTES:
                return _Scalar(let.type, value.to_bytes(ir.INTEGER_BYTES[let.type], "little"))
            case ir.Num(value) if value >= TAGGED_LIMIT:
                raise _NotGroundError(f"{value} is not below 2^31, so it is not tagged on every machine")
            case ir.Num(value) if let.type == "tagged":
                return value
            case ir.Ctor(shape):
                return shape.tag
            case ir.Box(var) if (scalar := self._scalar(var)).type in ("u8", "u16"):
                return int.from_bytes(scalar.data, "little")
            case ir.Call(name, (ir.ERASED, capacity)) if name in NEW_ARRAY:
                return _Array([], 0, self._tagged(capacity))
            case ir.Call("Array.push", (ir.ERASED, var, element)) if element != ir.ERASED:
                array = self._values[var]
                if not isinstance(array, _Array):
                    raise _NotGroundError(f"`{show_instruction(let)}` extends an array made elsewhere")
                elements = array.elements if len(array.elements) == array.size else array.elements[: array.size]
                elements.append(self._atom(element))
                return _Array(elements, array.size + 1, max(array.room - 1, 0))
            case ir.Str() | ir.Pap() | ir.Box():
                raise _NotGroundError(f"`{show_instruction(let)}` must be a constant of its own")
        raise _unsupported(let)

    def _last(self, let: ir.Let) -> ir.Term:
        match let.expr:
            case ir.Str() as text:
                return text
            case ir.Ctor(shape, args, "heap") if args and not shape.area_bytes:
                return ir.StaticCtor(shape, tuple(map(self._atom, args)))
            case ir.Pap(name, args):
                return ir.StaticClosure(name, tuple(map(self._atom, args)))
            case ir.Call(name, ()):
                return ir.Alias(self._static(name))
            case ir.Box(var) if (scalar := self._scalar(var)).type in ("u64", "usize"):
                shape = ir.Shape(0, scalar_bytes=8) if scalar.type == "u64" else ir.Shape(0, usizes=1)
                return ir.StaticCtor(shape, (), scalar.data)
            case ir.Call(name, args) if name in WHOLE_NAME:
                return ir.StaticName(0, tuple(map(self._string, args)))
            case ir.Call("Lean.Name.str._override", (prefix, part)):
                return ir.StaticName(self._name(prefix), (self._string(part),))
            case ir.Call("Lean.Name.num._override", (prefix, part)):
                return ir.StaticName(self._name(prefix), (self._tagged(part),))
            case ir.Call(name) if name in (*NEW_ARRAY, "Array.push"):
                return ir.StaticArray(self._elements(self._intermediate(let)))
            case ir.Call("ByteArray.mk", (var,)):
                elements = self._elements(self._values[var])
                if all(isinstance(element, int) for element in elements):
                    return ir.StaticBytes(bytes(int(element) & 0xFF for element in elements))
            case ir.Num() | ir.Ctor(_, ()) | ir.Box():
                raise _NotGroundError(f"`{show_instruction(let)}` is not an object on every machine")
        raise _unsupported(let)

    def _structure(self, var: str, ctor: ir.Ctor, stores: tuple[ir.Statement, ...], end: ir.Ret) -> ir.Term:
        """A constructor that is not the last step. Only stores into its scalar area may follow it."""
        if ctor.place != "heap" or end.var != var:
            raise _NotGroundError(f"it allocates {var}, which must be a constant of its own")
        fields, area = tuple(map(self._atom, ctor.args)), bytearray(ctor.shape.area_bytes)
        for store in stores:
            if not isinstance(store, ir.USet | ir.SSet) or store.var != var:
                raise _NotGroundError(f"`{show_instruction(store)}` follows its constructor")
            data = self._scalar(store.value).data
            start = 8 * (store.index - len(fields)) + (store.offset if isinstance(store, ir.SSet) else 0)
            if not 0 <= start <= len(area) - len(data):
                raise _NotGroundError(f"`{show_instruction(store)}` writes outside the scalar area")
            area[start : start + len(data)] = data
        return ir.StaticCtor(ctor.shape, fields, bytes(area))

    def _static(self, name: str) -> str:
        if name not in self._terms:
            raise _NotGroundError(f"it refers to {name}, which is not ground")
        return name

    def _scalar(self, var: str) -> _Scalar:
        if isinstance(value := self._values.get(var), _Scalar):
            return value
        raise _NotGroundError(f"{var} is not an integer literal")

    def _atom(self, var: str) -> ir.Atom:
        if isinstance(value := self._values[var], int | str):
            return value
        raise _NotGroundError(f"{var} is neither tagged nor a static")

    def _tagged(self, var: str) -> int:
        if isinstance(value := self._values[var], int):
            return value
        raise _NotGroundError(f"{var} is not a small natural")

    def _string(self, var: str) -> ir.Alias:
        if isinstance(name := self._atom(var), str) and isinstance(self._terms[name], ir.Str):
            return ir.Alias(name)
        raise _NotGroundError(f"{var} is not a static string")

    def _name(self, var: str) -> ir.Atom:
        atom = self._atom(var)
        if atom == 0 or (isinstance(atom, str) and isinstance(self._terms[atom], ir.StaticName)):
            return atom
        raise _NotGroundError(f"{var} is not a static Name")

    def _elements(self, array: ir.Atom | _Scalar | _Array) -> tuple[ir.Atom, ...]:
        if isinstance(array, _Array) and not array.room:
            return tuple(array.elements[: array.size])
        if isinstance(array, str) and isinstance(term := self._terms[array], ir.StaticArray):
            return term.elements
        raise _NotGroundError("its array has spare capacity" if isinstance(array, _Array) else "it is no array")


def _unsupported(step: ir.Statement) -> _NotGroundError:
    return _NotGroundError(f"`{show_instruction(step)}` is not evaluated at compile time")
