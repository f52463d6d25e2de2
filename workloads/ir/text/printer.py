"""From syntax to text, spelt as Lean spells it. Parsing the result gives the same syntax back."""

import re
from collections.abc import Iterator

from dropbench.workloads.ir import syntax as ir

_ESCAPES = {"\n": r"\n", "\t": r"\t", "\\": r"\\", '"': r"\""}


def show(program: ir.Program) -> str:
    """A whole program, with a blank line around each body."""
    texts = ("\n".join(_declaration(decl)) + "\n" for decl in program.decls)
    spaced = "".join(f"\n{text}\n" if text.count("\n") > 1 else text for text in texts)
    return spaced.replace("\n\n\n", "\n\n").strip("\n") + "\n"


def show_instruction(node: ir.Statement | ir.Terminator) -> str:
    """The first line of an instruction, which is all of it unless it holds blocks."""
    match node:
        case ir.Let(var, type_, expr):
            return f"let {var} : {type_} := {_value(expr)}"
        case ir.Inc(var, count):
            return f"inc {var}" if count == 1 else f"inc[{count}] {var}"
        case ir.Dec(var) | ir.DecNz(var) | ir.Del(var) | ir.EndStack(var) | ir.Free(var) | ir.Ret(var):
            return f"{type(node).__name__.lower()} {var}"
        case ir.Set(var, index, value) | ir.USet(var, index, value):
            return f"{type(node).__name__.lower()} {var}[{index}] := {value}"
        case ir.SSet(var, index, offset, type_, value):
            return f"sset {var}[{index}, {offset}] : {type_} := {value}"
        case ir.SetTag(var, tag):
            return f"setTag {var} := {tag}"
        case ir.Deinit(name, var):
            return f"deinit[{name}] {var}"
        case ir.Join(name, params, _, loop):
            return f"{'loop ' * loop}{name}{_params(params)} :="
        case ir.Case(var, type_):
            return f"case {var} : {type_} of"
        case ir.Jmp(target, args):
            return _words("jmp", target, *args)
        case ir.Unreachable():
            return "⊥"


def _declaration(decl: ir.Decl) -> Iterator[str]:
    match decl:
        case ir.Static(name, type_, term):
            yield f"static {name} : {type_} := {_value(term)}"
        case ir.Extern(name, params, type_):
            yield f"extern {name}{_params(params)} : {type_}"
        case ir.Def(name, params, type_, body, imported):
            yield f"{'imported ' * imported}def {name}{_params(params)} : {type_} :="
            lines: list[str] = []
            _block(body, "  ", lines)
            yield from lines


def _block(block: ir.Block, indent: str, lines: list[str]) -> None:
    for statement in block.statements:
        lines.append(indent + show_instruction(statement))
        if isinstance(statement, ir.Join):
            _block(statement.body, indent + "  ", lines)
        lines[-1] += "" if lines[-1].endswith(";") else ";"
    lines.append(indent + show_instruction(block.terminator))
    for arm in block.terminator.arms if isinstance(block.terminator, ir.Case) else ():
        lines.append(f"{indent}{'cold ' * arm.cold}{arm.name}{'' if arm.tag is None else [arm.tag]} →")
        _block(arm.body, indent + "  ", lines)


def _params(params: tuple[ir.Param, ...]) -> str:
    return "".join(f" ({param.name} : {'@& ' * param.borrowed}{param.type})" for param in params)


def _value(value: ir.Expr | ir.Term | int) -> str:
    match value:
        case int(number) | ir.Num(number):
            return str(number)
        case ir.Str(text):
            return '"' + re.sub(r'[\x00-\x1f\x7f"\\]', _escape, text) + '"'
        case ir.Ctor(shape, args, place):
            return _words(*([] if place == "heap" else [place]), _shape(shape), *args)
        case ir.Proj(index, var) | ir.UProj(index, var) | ir.Unpack(index, var):
            return f"{type(value).__name__.lower()}[{index}] {var}"
        case ir.SProj(index, offset, var):
            return f"sproj[{index}, {offset}] {var}"
        case ir.Call(name, args):
            return _words(name, *args)
        case ir.Pap(name, atoms) | ir.StaticClosure(name, atoms):
            return _words("pap", name, *atoms)
        case ir.App(var, args):
            return _words("app", var, *args)
        case ir.Box(var) | ir.Unbox(var):
            return f"{type(value).__name__.lower()} {var}"
        case ir.IsShared(var):
            return f"isShared {var}"
        case ir.Pack(args):
            return _words("pack", *args)
        case ir.StaticCtor(shape, fields, area):
            return _words(_shape(shape), *fields, *([_value(ir.StaticBytes(area))] if area else []))
        case ir.StaticArray(elements):
            return _words(f"array[{len(elements)}]", *elements)
        case ir.StaticBytes(data):
            return f"bytes[{data.hex()}]"
        case ir.StaticName(prefix, parts):
            return _words("name", prefix, *map(_value, parts))
        case ir.Alias(name):
            return name


def _shape(shape: ir.Shape) -> str:
    area = f".{shape.usizes}.{shape.scalar_bytes}" if shape.area_bytes else ""
    return f"ctor_{shape.tag}{area}" + (f"[{shape.name}]" if shape.name else "")


def _escape(character: re.Match[str]) -> str:
    return _ESCAPES.get(character[0]) or rf"\x{ord(character[0]):02x}"


def _words(*words: ir.Atom) -> str:
    return " ".join(map(str, words))
