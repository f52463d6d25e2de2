"""The type rules. As in Lean, the boxed types stand for one another, and a scalar only for itself."""

from dropbench.workloads.graphs.kinds import LAST_CONSTRUCTOR
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.primitives import PRIMITIVES, signature
from dropbench.workloads.ir.statics import misfit

_BOXED = "tobj"
MAX_INCREMENT = 2**20


class Mismatch(Exception):
    """A broken rule, which the caller gives a place."""


def agree(found: ir.Type, wanted: ir.Type) -> bool:
    """Whether the two are held in the same kind of machine words."""
    if isinstance(found, str) or isinstance(wanted, str):
        return found == wanted or (found in ir.BOXED_TYPES and wanted in ir.BOXED_TYPES)
    return len(found.fields) == len(wanted.fields) and all(map(agree, found.fields, wanted.fields))


def check_declaration(program: ir.Program, decl: ir.Decl) -> str | None:
    """What is wrong with a declaration's first line, if anything."""
    match decl:
        case ir.Static() if decl.type not in ir.REFERENCE_TYPES:
            return "a static is an obj or a tobj"
        case ir.Static(term=ir.StaticClosure(name, args)):
            return _closure_fault(program, name, len(args))
        case ir.Def(params=(), type=ir.Struct()):
            return "a constant cannot be a struct"
        case ir.Extern(name, params, result) if name in PRIMITIVES:
            known = PRIMITIVES[name].declaration(name)
            same = len(params) == len(known.params) and agree(result, known.type)
            if not same or not all(map(_same_parameter, params, known.params)):
                return f"this primitive's types are '{PRIMITIVES[name].signature}'; mend or delete the line"
    return None


def check(
    program: ir.Program,
    function: ir.Def,
    step: ir.Statement | ir.Terminator,
    types: dict[str, ir.Type],
    target: ir.Join | None,
) -> None:
    """Check one instruction, given the types of its variables and the join point that it jumps to."""
    match step:
        case ir.Let(_, type_, expr):
            for result in (results := _results(program, expr, type_, types)):
                if agree(result, type_):
                    return
            raise Mismatch(f"the value is {' or '.join(map(str, results))}, not {type_}")
        case ir.Inc(count=count) if not 0 < count <= MAX_INCREMENT:
            raise Mismatch(f"inc[{count}] is out of range; use 1 to {MAX_INCREMENT}")
        case ir.Inc(var) | ir.Dec(var) | ir.DecNz(var) if not isinstance(types[var], ir.Struct):
            _expect(types, var, _BOXED)
        case ir.SetTag(tag=tag) if tag > LAST_CONSTRUCTOR:
            raise Mismatch(f"an object's tag is at most {LAST_CONSTRUCTOR}")
        case ir.Del() | ir.SetTag() | ir.EndStack() | ir.Deinit() | ir.Free():
            _expect(types, step.var, _BOXED)
        case ir.SSet(type=type_) if type_ not in ir.SCALAR_BYTES:
            raise Mismatch(f"sset stores a scalar, not {type_}")
        case ir.Set() | ir.USet() | ir.SSet():
            _expect(types, step.var, _BOXED)
            stored = step.type if isinstance(step, ir.SSet) else _BOXED if isinstance(step, ir.Set) else "usize"
            _expect(types, step.value, stored)
        case ir.Case(var, type_, arms):
            if isinstance(type_, ir.Struct):
                raise Mismatch("a struct has no tag to branch on")
            _expect(types, var, type_)
            tags = [arm.tag for arm in arms if arm.tag is not None]
            if len(set(tags)) < len(tags):
                raise Mismatch("two arms of this case have the same tag")
        case ir.Jmp(_, args) if target:
            _arguments(types, target.name, target.params, args)
        case ir.Ret(var):
            _expect(types, var, function.type)


def _results(program: ir.Program, expr: ir.Expr, declared: ir.Type, types: dict[str, ir.Type]) -> list[ir.Type]:
    """The types that `expr` can be bound at."""
    match expr:
        case ir.Num(value):
            if declared in ir.SCALAR_BYTES and value >> 8 * ir.SCALAR_BYTES[str(declared)]:
                raise Mismatch(f"{str(value)[:40]} does not fit in a {declared}")
            return [_BOXED, *ir.SCALAR_BYTES]
        case ir.Ctor(shape, args, place) if not expr.allocates:
            if place != "heap":
                raise Mismatch(f"a constructor with nothing in it is only a tag, and cannot be {place}")
            return [_BOXED, *(kind for kind, size in ir.INTEGER_BYTES.items() if shape.tag < 256**size)]
        case ir.Ctor(shape, args) if cause := misfit(shape, len(args)):
            raise Mismatch(cause)
        case ir.Pap(name, args) if cause := _closure_fault(program, name, len(args)):
            raise Mismatch(cause)
        case ir.App(_, ()):
            raise Mismatch("app needs a closure and at least one argument")
        case ir.Call(name, args):
            if (callee := signature(program, name)) is None:
                return [declared]
            _arguments(types, name, () if isinstance(callee, ir.Static) else callee.params, args)
            return [callee.type]
        case ir.Box(var):
            if types[var] not in ir.SCALAR_BYTES:
                raise Mismatch(f"box takes a scalar, and {var} is {types[var]}")
            return [_BOXED]
        case ir.Pack(args):
            return [ir.Struct(tuple(types.get(arg, ir.ERASED) for arg in args))]
        case ir.Unpack(index, var):
            wrapper = types[var]
            if not isinstance(wrapper, ir.Struct) or index >= len(wrapper.fields):
                raise Mismatch(f"{var} is {wrapper}, which has no part {index}")
            return [wrapper.fields[index]]
    for var in types:
        _expect(types, var, _BOXED)
    if isinstance(expr, ir.SProj | ir.Unbox):
        return [*ir.SCALAR_BYTES]
    return ["usize" if isinstance(expr, ir.UProj) else "u8" if isinstance(expr, ir.IsShared) else _BOXED]


def _closure_fault(program: ir.Program, name: str, fixed: int) -> str | None:
    target = signature(program, name)
    if target is None:
        return None
    if isinstance(target, ir.Static) or fixed >= len(target.params):
        return f"a closure over {fixed} arguments needs a function with more parameters than {name} has"
    owned = all(not (param.borrowed and param.type in ir.REFERENCE_TYPES) for param in target.params)
    if not owned or not all(agree(part.type, _BOXED) for part in (target, *target.params)):
        return f"a closure's function takes owned, boxed values and returns one; give {name} a wrapper"
    return None


def _same_parameter(given: ir.Param, known: ir.Param) -> bool:
    counted = known.type in ir.REFERENCE_TYPES
    return agree(given.type, known.type) and (given.borrowed == known.borrowed or not counted)


def _arguments(types: dict[str, ir.Type], callee: str, params: tuple[ir.Param, ...], args: tuple[str, ...]) -> None:
    if len(args) != len(params):
        raise Mismatch(f"{callee} takes {len(params)} arguments, not {len(args)}")
    for arg, param in zip(args, params, strict=True):
        _expect(types, arg, param.type)


def _expect(types: dict[str, ir.Type], var: str, wanted: ir.Type) -> None:
    found = types.get(var, ir.ERASED)
    if not agree(found, wanted) and not (var == ir.ERASED and isinstance(wanted, str)):
        raise Mismatch(f"{var} is {found}, where {wanted} is needed")
