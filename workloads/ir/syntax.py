"""The IR as immutable data.

A body is a tree of blocks, and a block is a flat tuple of statements and one terminator, so nesting gives
scope and a long body never recurses. Variables, join points and declarations are named by plain strings.
Within one declaration a name may be bound again only where the earlier binding is out of scope.
"""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

MAX_NESTING = 500

# Walkers recurse once per level of nesting, a few frames at a time. This leaves each of them room.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 20 * MAX_NESTING))

# Types

ERASED = "◾"  # Both a type and an argument. As an argument it is tagged 0.
INTEGER_BYTES = {"u8": 1, "u16": 2, "u32": 4, "u64": 8, "usize": 8}
SCALAR_BYTES = {**INTEGER_BYTES, "float": 8, "float32": 4}
TAGGED_WHEN_BOXED = ("u8", "u16", "u32")
REFERENCE_TYPES = ("obj", "tobj")
BOXED_TYPES = (*REFERENCE_TYPES, "tagged", "void", ERASED)


@dataclass(frozen=True)
class Struct:
    """An unboxed wrapper. `inc` and `dec` act on each reference in it."""

    fields: tuple[Type, ...]

    def __str__(self) -> str:
        return f"struct {{{', '.join(map(str, self.fields))}}}"


Type = str | Struct


@dataclass(frozen=True)
class Shape:
    """`ctor_TAG.USIZES.SCALAR_BYTES[NAME]`. The object fields are counted from the arguments."""

    tag: int
    name: str = ""
    usizes: int = 0
    scalar_bytes: int = 0

    @property
    def area_bytes(self) -> int:
        """The size of all that follows the object fields, before padding."""
        return 8 * self.usizes + self.scalar_bytes


# Expressions


@dataclass(frozen=True)
class Num:
    """A raw integer if bound at a scalar type, and otherwise a natural."""

    value: int


@dataclass(frozen=True)
class Str:
    """Allocates a string."""

    value: str


@dataclass(frozen=True)
class Ctor:
    """A `stack` object is counted but lives in the frame. A `manual` one has count 0 until its `free`."""

    shape: Shape
    args: tuple[str, ...] = ()
    place: Literal["heap", "stack", "manual"] = "heap"

    @property
    def allocates(self) -> bool:
        """A constructor with nothing in it is only its tag."""
        return bool(self.args or self.shape.area_bytes)


@dataclass(frozen=True)
class Proj:
    """Reads an object field, and takes no reference to it."""

    index: int
    var: str


@dataclass(frozen=True)
class UProj:
    """Reads the usize `index` words into the body, object fields included."""

    index: int
    var: str


@dataclass(frozen=True)
class SProj:
    """Reads the scalar `8 * index + offset` bytes into the body."""

    index: int
    offset: int
    var: str


@dataclass(frozen=True)
class Call:
    """A full application or, with no arguments, the value of a constant or a static."""

    name: str
    args: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pap:
    """Allocates a closure over a declaration's first arguments."""

    name: str
    args: tuple[str, ...] = ()


@dataclass(frozen=True)
class App:
    """Applies the closure `var`, spending it and every argument."""

    var: str
    args: tuple[str, ...]


@dataclass(frozen=True)
class Box:
    """Tags a u8, u16 or u32, and allocates for anything wider."""

    var: str


@dataclass(frozen=True)
class Unbox:
    """The scalar in a box, which is only borrowed."""

    var: str


@dataclass(frozen=True)
class IsShared:
    """0 if the count is exactly 1, and otherwise 1."""

    var: str


@dataclass(frozen=True)
class Pack:
    """Builds a wrapper. The wrapper is an alias of its parts, so no count changes."""

    args: tuple[str, ...]


@dataclass(frozen=True)
class Unpack:
    """One part of a wrapper."""

    index: int
    var: str


Expr = Num | Str | Ctor | Proj | UProj | SProj | Call | Pap | App | Box | Unbox | IsShared | Pack | Unpack

# Statements


@dataclass(frozen=True)
class Located:
    """Remembers a source line for messages. Equality ignores it; generated code has line 0."""

    line: int = field(default=0, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Param:
    """A borrowed parameter (`@&`) is kept alive by the caller."""

    name: str
    type: Type
    borrowed: bool = False


@dataclass(frozen=True)
class Let(Located):
    """Binds `var` for the rest of the block."""

    var: str
    type: Type
    expr: Expr


@dataclass(frozen=True)
class Inc(Located):
    """Takes `count` more references."""

    var: str
    count: int = 1


@dataclass(frozen=True)
class Dec(Located):
    """Gives up a reference, and hands the object to the strategy if it was the last."""

    var: str


@dataclass(frozen=True)
class DecNz(Located):
    """Gives up a reference that cannot be the last."""

    var: str


@dataclass(frozen=True)
class Del(Located):
    """Returns a unique object's cell to the allocator, without touching its fields. A tag is ignored."""

    var: str


@dataclass(frozen=True)
class Set(Located):
    """Overwrites an object field, without releasing what it held."""

    var: str
    index: int
    value: str


@dataclass(frozen=True)
class USet(Located):
    """Stores where `UProj` reads."""

    var: str
    index: int
    value: str


@dataclass(frozen=True)
class SSet(Located):
    """Stores where `SProj` reads."""

    var: str
    index: int
    offset: int
    type: Type
    value: str


@dataclass(frozen=True)
class SetTag(Located):
    """Turns a unique object into another constructor of the same size."""

    var: str
    tag: int


@dataclass(frozen=True)
class EndStack(Located):
    """Ends the life of a stack object's slot. The object must be dead already."""

    var: str


@dataclass(frozen=True)
class Deinit(Located):
    """Spends a stack object's last reference: zeroes the count, and releases each field in line.

    `name` is that of the object's constructor, and selects the destructor.
    """

    name: str
    var: str


@dataclass(frozen=True)
class Free(Located):
    """Releases a manual object's fields, and returns its cell."""

    var: str


@dataclass(frozen=True)
class Join(Located):
    """A jump target for the rest of the block and, if `loop`, for its own body."""

    name: str
    params: tuple[Param, ...]
    body: Block
    loop: bool = False


Statement = Let | Inc | Dec | DecNz | Del | Set | USet | SSet | SetTag | EndStack | Deinit | Free | Join

# Terminators

DEFAULT = "default"


@dataclass(frozen=True)
class Arm(Located):
    """`tag` is None in the default arm, and in Lean's own trace, which prints names only."""

    name: str
    tag: int | None
    body: Block
    cold: bool = False


@dataclass(frozen=True)
class Case(Located):
    """Branches on a scalar or a constructor's tag. As in Lean, the last arm takes whatever is left."""

    var: str
    type: Type
    arms: tuple[Arm, ...]


@dataclass(frozen=True)
class Jmp(Located):
    """Continues at a join point, and never comes back."""

    target: str
    args: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ret(Located):
    """Hands one reference to the caller."""

    var: str


@dataclass(frozen=True)
class Unreachable(Located):
    """`⊥`: an error if it is ever reached."""


Terminator = Case | Jmp | Ret | Unreachable


@dataclass(frozen=True)
class Block:
    """Straight-line statements, and what ends them."""

    statements: tuple[Statement, ...]
    terminator: Terminator


# Static terms

Atom = int | str  # A tagged value, or the name of a static.


@dataclass(frozen=True)
class StaticCtor:
    """`area` holds the usizes and then the scalars, little-endian: exactly `shape.area_bytes` of them."""

    shape: Shape
    fields: tuple[Atom, ...] = ()
    area: bytes = b""


@dataclass(frozen=True)
class StaticClosure:
    """`pap NAME ATOM...`"""

    name: str
    args: tuple[Atom, ...] = ()


@dataclass(frozen=True)
class StaticArray:
    """`array[SIZE] ATOM...`, with no spare capacity."""

    elements: tuple[Atom, ...] = ()


@dataclass(frozen=True)
class StaticBytes:
    """`bytes[HEX]`, a byte array."""

    data: bytes = b""


@dataclass(frozen=True)
class StaticName:
    """`name PREFIX PART...`: one hashed node per part, on top of a static Name or of 0, the empty one.

    A part is a number, text that gets a string object of its own, or an alias of a static string.
    """

    prefix: Atom
    parts: tuple[int | Str | Alias, ...]


@dataclass(frozen=True)
class Alias:
    """Another static's object. It takes no storage."""

    name: str


Term = Str | StaticCtor | StaticClosure | StaticArray | StaticBytes | StaticName | Alias

# Declarations


@dataclass(frozen=True)
class Def(Located):
    """A function or, with no parameters, a constant. `imported` marks code from another Lean module."""

    name: str
    params: tuple[Param, ...]
    type: Type
    body: Block
    imported: bool = False

    @property
    def lazy(self) -> bool:
        """Lean builds an extracted closed term on first use, and any other constant at start-up."""
        return re.search(r"(^|\.)_closed_\d+$", self.name) is not None


@dataclass(frozen=True)
class Extern(Located):
    """The signature of a primitive."""

    name: str
    params: tuple[Param, ...]
    type: Type


@dataclass(frozen=True)
class Static(Located):
    """A constant laid out before the run, with count 0."""

    name: str
    type: Type
    term: Term


Decl = Def | Extern | Static


@dataclass(frozen=True)
class Program:
    """Declarations in the order written. `source` names the file, for messages."""

    decls: tuple[Decl, ...]
    source: str = field(default="<program>", compare=False)

    @cached_property
    def by_name(self) -> dict[str, Decl]:
        """The declarations, which have distinct names."""
        return {decl.name: decl for decl in self.decls}
