"""From text to syntax. It reads the exporter's output, Lean's own trace, and IR written by hand.

There is one instruction to a line. Indentation gives nesting, and arms line up with their `case`.
"""

import re
from pathlib import Path

from dropbench.errors import InputError
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.text.scanner import NAME, Line

MAX_BYTES = 32 * 2**20
MAX_LINE_CHARACTERS = 2**17

_TRACE_HEADER = re.compile(r"(.*: )?\[Compiler\.IR\] \[result\]\s*")
_ARM = rf"(cold\s+)?({NAME})\s+(?:→|->)$"
_KEYWORDS = ("app", "pap", "box", "unbox", "isShared")
_BY_INDEX: dict[str, type[ir.Proj | ir.UProj | ir.Unpack]] = {"proj": ir.Proj, "uproj": ir.UProj, "unpack": ir.Unpack}
_ON_ONE_VARIABLE: dict[str, type[ir.Dec | ir.DecNz | ir.Del | ir.EndStack | ir.Free]] = {
    "dec": ir.Dec,
    "decnz": ir.DecNz,
    "del": ir.Del,
    "endstack": ir.EndStack,
    "free": ir.Free,
}


def read(path: Path) -> ir.Program:
    """Parse a file."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return parse(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def parse(text: str, source: str = "<program>") -> ir.Program:
    """Check the syntax alone. Names, types and ownership are the verifier's business."""
    if len(text.encode()) > MAX_BYTES:
        raise InputError(f"{source} is over {MAX_BYTES >> 20} MiB, which is the limit; export one --entry")
    lines = []
    for number, raw in enumerate(text.split("\n"), 1):
        if len(raw) > MAX_LINE_CHARACTERS:
            raise InputError(f"{source}:{number}: a line may have at most {MAX_LINE_CHARACTERS} characters")
        if raw.strip() and not _TRACE_HEADER.fullmatch(raw) and (line := Line(source, number, raw)).rest:
            lines.append(line)
    pending = lines[::-1]
    decls: dict[str, ir.Decl] = {}
    while pending:
        line = pending.pop()
        decl = _declaration(line, pending)
        if decl.name in decls:
            raise line.error(f"{decl.name} is already declared on line {decls[decl.name].line}")
        if decl.name in _KEYWORDS:
            raise line.error(f"a call of {decl.name} would read as the keyword; write «{decl.name}» for it")
        decls[decl.name] = decl
    return ir.Program(tuple(decls.values()), source)


def _declaration(line: Line, pending: list[Line]) -> ir.Decl:
    kind = line.take(r"((?:imported\s+)?def|extern|static)\s", "def, extern or static")[1]
    name = line.name()
    params = () if kind == "static" else _params(line)
    line.symbol(":")
    type_ = line.type()
    if kind == "extern":
        return line.finish(ir.Extern(name, params, type_, line=line.number))
    line.symbol(":=")
    if kind == "static":
        return line.finish(ir.Static(name, type_, _term(line), line=line.number))
    return ir.Def(name, params, type_, _block(line, pending, 0), kind != "def", line=line.number)


def _params(line: Line) -> tuple[ir.Param, ...]:
    params = []
    while line.accept(r"\("):
        name = line.var()
        line.symbol(":")
        borrowed = bool(line.accept("@&"))
        params.append(ir.Param(name, line.type(), borrowed))
        line.symbol(")")
    return tuple(params)


def _block(opener: Line, pending: list[Line], depth: int) -> ir.Block:
    """The lines indented under `opener`."""
    opener.finish(None)
    if depth > ir.MAX_NESTING:
        raise opener.error(f"blocks nest more than {ir.MAX_NESTING} deep, which is the limit")
    statements: list[ir.Statement] = []
    line = opener
    while pending and pending[-1].indent > opener.indent:
        line = pending.pop()
        if terminator := _terminator(line, pending, depth):
            if pending and pending[-1].indent > opener.indent:
                raise pending[-1].error(f"this follows the end of its block, on line {line.number}")
            return ir.Block(tuple(statements), line.finish(terminator))
        statements.append(line.finish(_statement(line, pending, depth)))
    raise line.error("the block ends here without a ret, jmp, case or ⊥; is the next line indented?")


def _terminator(line: Line, pending: list[Line], depth: int) -> ir.Terminator | None:
    if line.accept(r"ret\b"):
        return ir.Ret(line.arg(), line=line.number)
    if line.accept(r"jmp\b"):
        return ir.Jmp(line.var(), line.repeat(line.arg), line=line.number)
    if line.accept(r"⊥|unreachable\b"):
        return ir.Unreachable(line=line.number)
    if not line.accept(r"case\b"):
        return None
    var = line.var()
    line.symbol(":")
    type_ = line.type()
    line.symbol("of")
    arms = []
    while pending and pending[-1].indent >= line.indent:
        header = pending.pop()
        cold, name = header.take(_ARM, "an arm, such as 'List.nil[0] →'").groups()
        tagged = re.fullmatch(r"(.*)\[([0-9]{1,18})\]", name)
        name, tag = (tagged[1], int(tagged[2])) if tagged else (name, None)
        arms.append(ir.Arm(name, tag, _block(header, pending, depth + 1), bool(cold), line=header.number))
    if not arms:
        raise line.error("this case has no arms; they line up with the word 'case'")
    return ir.Case(var, type_, tuple(arms), line=line.number)


def _statement(line: Line, pending: list[Line], depth: int) -> ir.Statement:
    at = line.number
    match word := line.var():
        case "let":
            var = line.var()
            line.symbol(":")
            type_ = line.type()
            line.symbol(":=")
            return ir.Let(var, type_, _expr(line, type_), line=at)
        case "inc":
            count = line.index() if line.rest.startswith("[") else 1
            return ir.Inc(line.var(), count, line=at)
        case "deinit":
            return ir.Deinit(line.label(), line.var(), line=at)
        case "set" | "uset":
            var, index = line.var(), line.index()
            line.symbol(":=")
            return (ir.Set if word == "set" else ir.USet)(var, index, line.arg(), line=at)
        case "sset":
            var, (index, offset) = line.var(), line.index_and_offset()
            line.symbol(":")
            type_ = line.type()
            line.symbol(":=")
            return ir.SSet(var, index, offset, type_, line.var(), line=at)
        case "setTag":
            var = line.var()
            line.symbol(":=")
            return ir.SetTag(var, line.integer(), line=at)
    if word in _ON_ONE_VARIABLE:
        return _ON_ONE_VARIABLE[word](line.var(), line=at)
    name, params = line.var() if word == "loop" else word, _params(line)
    if not line.accept(":=$"):
        raise line.error(f"{name[:40]!r} starts no instruction, nor a join point such as 'block_1 :='")
    return ir.Join(name, params, _block(line, pending, depth + 1), word == "loop", line=at)


def _expr(line: Line, type_: ir.Type) -> ir.Expr:
    if line.accept(r"(?=[0-9])"):
        return ir.Num(line.integer(limit=None))
    if line.rest.startswith('"'):
        return ir.Str(line.string())
    if place := line.accept(r"(stack\s+|manual\s+)?(?=ctor_[0-9]+(?:[\s.\[]|$))"):
        shape, args = _shape(line), line.repeat(line.arg)
        return ir.Ctor(shape, args, "heap" if not place[1] else "stack" if "stack" in place[1] else "manual")
    if word := line.accept(r"(proj|uproj|unpack)(?=\[)"):
        return _BY_INDEX[word[1]](line.index(), line.var())
    if line.accept(r"sproj(?=\[)"):
        return ir.SProj(*line.index_and_offset(), line.var())
    match name := line.name():
        case "pap":
            return ir.Pap(line.name(), line.repeat(line.arg))
        case "app":
            return ir.App(line.arg(), line.repeat(line.arg))
        case "box":
            return ir.Box(line.var())
        case "unbox":
            return ir.Unbox(line.var())
        case "isShared":
            return ir.IsShared(line.var())
        case "pack" if isinstance(type_, ir.Struct):
            return ir.Pack(line.repeat(line.arg))
    return ir.Call(name, line.repeat(line.arg))


def _shape(line: Line) -> ir.Shape:
    numbers = line.take(r"ctor_([0-9]{1,9})(?:\.([0-9]{1,9})\.([0-9]{1,9}))?(?![\w.])", "ctor_TAG[NAME]")
    tag, usizes, scalar_bytes = map(int, numbers.groups("0"))
    return ir.Shape(tag, line.label() if line.rest.startswith("[") else "", usizes, scalar_bytes)


def _term(line: Line) -> ir.Term:
    def atom() -> ir.Atom:
        return line.integer(2**63 - 1) if line.accept(r"(?=[0-9])") else line.name()

    def part() -> int | ir.Str | ir.Alias:
        if line.rest.startswith('"'):
            return ir.Str(line.string())
        value = atom()
        return value if isinstance(value, int) else ir.Alias(value)

    def data() -> bytes:
        return bytes.fromhex(line.take(r"bytes\[((?:[0-9a-fA-F]{2})*)\]", "bytes[PAIRS OF HEX DIGITS]")[1])

    if line.rest.startswith('"'):
        return ir.Str(line.string())
    if line.rest.startswith("bytes["):
        return ir.StaticBytes(data())
    if line.accept(r"pap\s"):
        return ir.StaticClosure(line.name(), line.repeat(atom))
    if line.accept(r"name\s"):
        return ir.StaticName(atom(), line.repeat(part))
    if line.accept(r"array(?=\[)"):
        size, elements = line.index(), line.repeat(atom)
        if size != len(elements):
            raise line.error(f"array[{size}] is followed by {len(elements)} elements")
        return ir.StaticArray(elements)
    if not line.accept(r"(?=ctor_[0-9]+(?:[\s.\[]|$))"):
        return ir.Alias(line.name())
    shape, fields = _shape(line), []
    while line.rest and not line.rest.startswith("bytes["):
        fields.append(atom())
    area = data() if line.rest else b""
    if len(area) != shape.area_bytes:
        raise line.error(f"the constructor has {shape.area_bytes} scalar bytes, but {len(area)} are given")
    return ir.StaticCtor(shape, tuple(fields), area)
