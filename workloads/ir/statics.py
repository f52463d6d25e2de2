"""Static terms as bytes: what Lean's C emitter would put in the data segment."""

import operator
import struct
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from dropbench.errors import InputError
from dropbench.workloads.graphs.kinds import (
    ARRAY,
    CLOSURE,
    LAST_CONSTRUCTOR,
    MAX_CONSTRUCTOR_FIELDS,
    MAX_SMALL_BYTES,
    SCALAR_ARRAY,
    STRING,
)
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.hashes import EMPTY_NAME_HASH, mix_hash, string_hash
from dropbench.workloads.ir.walk import references

_NAME_STR, _NAME_NUM = 1, 2


def padded(size: int) -> int:
    """Objects take whole words."""
    return (size + 7) & ~7


def ctor_bytes(shape: ir.Shape, fields: int) -> int:
    """The size of a constructor object, header included."""
    return 8 + 8 * fields + padded(shape.area_bytes)


def misfit(shape: ir.Shape, fields: int) -> str | None:
    """Why Lean's header cannot describe this constructor object, if it cannot."""
    limits = LAST_CONSTRUCTOR, MAX_CONSTRUCTOR_FIELDS, MAX_SMALL_BYTES
    if any(map(operator.gt, (shape.tag, fields, ctor_bytes(shape, fields)), limits)):
        return "a constructor is limited to tag {}, {} fields and {} bytes".format(*limits)
    return None


@dataclass
class StaticData:
    """All of a program's statics, children before parents, each with count 0.

    It is laid out at address 0. A loader adds its base to each word listed in `pointers`, and
    fills in the code of each closure listed in `functions`.
    """

    data: bytearray = field(default_factory=bytearray)
    offsets: dict[str, int] = field(default_factory=dict)  # Of each static. Aliases share one.
    sizes: dict[int, int] = field(default_factory=dict)  # Of the object at each offset.
    pointers: list[int] = field(default_factory=list)
    functions: dict[int, str] = field(default_factory=dict)  # By the offset of the closure.

    def word(self, offset: int) -> int:
        """The 64 bits at `offset`."""
        return int.from_bytes(self.data[offset : offset + 8], "little")

    def object_at(self, offset: int) -> bytes:
        """One object, with its padding."""
        return bytes(self.data[offset : offset + self.sizes[offset]])

    def add(self, tag: int, other: int, head: bytes, fields: list[int], tail: bytes = b"") -> int:
        """Append a header, `head`, `fields` and `tail`. A field is an odd tagged value or an offset."""
        offset = len(self.data)
        body = head + struct.pack(f"<{len(fields)}Q", *fields) + tail
        size = 8 + padded(len(body))
        recorded = {STRING: 0, SCALAR_ARRAY: 8 + len(body)}.get(tag, size)
        self.data += struct.pack("<iHBB", 0, recorded % 2**16, other, tag) + body.ljust(size - 8, b"\0")
        self.sizes[offset] = size
        self.pointers += [offset + 8 + len(head) + 8 * i for i, word in enumerate(fields) if not word & 1]
        return offset


def lay_out(program: ir.Program) -> StaticData:
    """The image of `program`'s statics, which may refer to each other in any order but not in a circle."""
    statics = {decl.name: decl for decl in program.decls if isinstance(decl, ir.Static)}
    needs = {name: [used for used in references(decl) if used in statics] for name, decl in statics.items()}
    image = StaticData()
    try:
        order = [statics[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError as cycle:
        first = statics[cycle.args[1][0]]
        raise InputError(f"{program.source}:{first.line}: static {first.name} contains itself") from None
    for decl in order:
        try:
            image.offsets[decl.name] = _place(image, decl.term, program)
        except InputError as cause:
            raise InputError(f"{program.source}:{decl.line}: in {decl.name}: {cause}") from None
    return image


def _place(image: StaticData, term: ir.Term, program: ir.Program) -> int:
    match term:
        case ir.Alias(name):
            return _word(image, name)
        case ir.Str(text):
            data = text.encode() + b"\0"
            return image.add(STRING, 0, struct.pack("<3Q", len(data), len(data), len(text)), [], data)
        case ir.StaticBytes(data):
            return image.add(SCALAR_ARRAY, 1, struct.pack("<2Q", len(data), len(data)), [], data)
        case ir.StaticArray(elements):
            head = struct.pack("<2Q", len(elements), len(elements))
            return image.add(ARRAY, 0, head, [_word(image, atom) for atom in elements])
        case ir.StaticCtor(shape, fields, area):
            if cause := misfit(shape, len(fields)):
                raise InputError(cause)
            return image.add(shape.tag, len(fields), b"", [_word(image, atom) for atom in fields], area)
        case ir.StaticClosure(name, args):
            target = program.by_name.get(name)
            if not isinstance(target, ir.Def | ir.Extern) or not len(args) < len(target.params) < 2**16:
                raise InputError(f"{name} is not a declared function with more than {len(args)} parameters")
            head = struct.pack("<QHH4x", 0, len(target.params), len(args))
            offset = image.add(CLOSURE, 0, head, [_word(image, atom) for atom in args])
            image.functions[offset] = name
            return offset
        case ir.StaticName(prefix, parts):
            if not parts:
                raise InputError("a name needs at least one part after its prefix")
            node = _word(image, prefix)
            for part in parts:
                node = _append(image, node, part if isinstance(part, int) else ~_place(image, part, program))
            return node


def _append(image: StaticData, prefix: int, part: int) -> int:
    """One Name node. `part` is a number, or the complement of a string's offset."""
    if prefix == 1:
        state = EMPTY_NAME_HASH
    elif not prefix & 1 and image.data[prefix + 6] == 2 and image.sizes[prefix] == 32:
        state = image.word(prefix + 24)
    else:
        raise InputError("the prefix of a name must be 0 or another name")
    if part >= 0:
        tag, word, digest = _NAME_NUM, 2 * part + 1, part
    elif image.data[~part + 7] == STRING:
        text = image.object_at(~part)[32 : 31 + image.word(~part + 8)]
        tag, word, digest = _NAME_STR, ~part, string_hash(text)
    else:
        raise InputError("a part of a name must be a string or a number")
    return image.add(tag, 2, b"", [prefix, word], struct.pack("<Q", mix_hash(state, digest)))


def _word(image: StaticData, atom: ir.Atom) -> int:
    if isinstance(atom, int):
        return 2 * atom + 1
    if atom not in image.offsets:
        raise InputError(f"{atom} is not a static, and a static can hold nothing else")
    return image.offsets[atom]
