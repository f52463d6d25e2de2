"""The words of one line of IR: names, numbers, strings and types."""

import re
from collections.abc import Callable
from typing import TypeVar

from dropbench.errors import InputError
from dropbench.workloads.ir import syntax as ir

T = TypeVar("T")

MAX_DIGITS = 4000
MAX_STRUCT_NESTING = 32

# Lean's names hold almost any character, and «guillemets» let them hold spaces too.
# Repeated groups are atomic and not possessive, since Python before 3.11.5, which Debian 12 has, gets those wrong.
NAME = r'(?>(?:«[^»]*+»|[^\s«"]++)+)'
STRING = r'"(?>(?:[^"\\]++|\\.)*)"'
_CODE = re.compile(rf"(?>(?:\s*+(?!--)(?:{STRING}|{NAME}))*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}
_ERASED = (ir.ERASED, "_")


class Line:
    """A cursor over one line, less its comment and its optional closing semicolon."""

    def __init__(self, source: str, number: int, text: str) -> None:
        self.source, self.number = source, number
        self.indent = len(text[: len(text) - len(text.lstrip())].expandtabs())
        end = code.end() if (code := _CODE.match(text)) else 0
        if (rest := text[end:].lstrip()) and not rest.startswith("--"):
            raise self.error(f"{rest[0]} is never closed")
        self.rest = text[:end].strip().rstrip("; \t")

    def error(self, cause: str) -> InputError:
        """The error to raise for this line."""
        return InputError(f"{self.source}:{self.number}: {cause}")

    def expected(self, what: str) -> InputError:
        """The error for finding something other than `what` at the cursor."""
        found = repr(self.rest[:40]) if self.rest else "the end of the line"
        return self.error(f"expected {what}, found {found}")

    def accept(self, pattern: str) -> re.Match[str] | None:
        """Step over `pattern`, and the spaces after it, if it is next."""
        if found := re.match(pattern, self.rest):
            self.rest = self.rest[found.end() :].lstrip()
        return found

    def take(self, pattern: str, what: str) -> re.Match[str]:
        """Step over `pattern`, which has to be next."""
        if found := self.accept(pattern):
            return found
        raise self.expected(what)

    def symbol(self, *texts: str) -> None:
        """Step over some punctuation."""
        for text in texts:
            if not self.rest.startswith(text):
                raise self.expected(repr(text))
            self.rest = self.rest[len(text) :].lstrip()

    def finish(self, result: T) -> T:
        """`result`, provided that nothing is left over."""
        if self.rest:
            raise self.expected("the end of the line")
        return result

    def repeat(self, item: Callable[[], T]) -> tuple[T, ...]:
        """Read items to the end of the line."""
        items = []
        while self.rest:
            items.append(item())
        return tuple(items)

    def name(self) -> str:
        """The name of a declaration."""
        return self.take(rf"(?![\d(:]){NAME}", "a name")[0]

    def var(self) -> str:
        """The name of a variable or a join point."""
        return self.take(r"(?!_(?![\w.'!?]))[^\W\d][\w.'!?]*+", "a variable")[0]

    def arg(self) -> str:
        """A variable or `◾`."""
        return ir.ERASED if self.accept(r"◾\ufe0f?|_(?!\S)") else self.var()

    def integer(self, limit: int | None = 2**32 - 1) -> int:
        """A decimal number, of at most `limit`."""
        digits = self.take(r"[0-9]++(?!\w)", "a number")[0]
        if len(digits) > MAX_DIGITS:
            raise self.error(f"a number has {len(digits)} digits; the limit is {MAX_DIGITS}")
        if limit is not None and int(digits) > limit:
            raise self.error(f"{digits[:40]} is too large here; the limit is {limit}")
        return int(digits)

    def index(self) -> int:
        """`[NUMBER]`"""
        self.symbol("[")
        index = self.integer()
        self.symbol("]")
        return index

    def index_and_offset(self) -> tuple[int, int]:
        """`[NUMBER, NUMBER]`"""
        self.symbol("[")
        index = self.integer()
        self.symbol(",")
        offset = self.integer()
        self.symbol("]")
        return index, offset

    def label(self) -> str:
        """`[NAME]`, where the name may itself hold brackets, or be empty."""
        return self.take(r'\[((?:«[^»]*+»|[^\s«"])*)\]', "[NAME]")[1]

    def string(self) -> str:
        """A string literal, with Lean's escapes."""

        def unescape(escape: re.Match[str]) -> str:
            if code := escape[1][1:]:
                return chr(int(code, 16))
            if escape[1] not in _ESCAPES:
                raise self.error(f"unknown escape {escape[0]!r} in a string")
            return _ESCAPES[escape[1]]

        quoted = self.take(STRING, "a string")[0]
        return re.sub(r"(?i)\\(x[0-9a-f]{2}|u(?!d[89a-f])[0-9a-f]{4}|.)", unescape, quoted[1:-1])

    def type(self, depth: int = 0) -> ir.Type:
        """A type, of which only `struct` nests."""
        if self.accept(r"struct\s*\{"):
            if depth == MAX_STRUCT_NESTING:
                raise self.error(f"structs nest more than {MAX_STRUCT_NESTING} deep, which is the limit")
            fields = [self.type(depth + 1)]
            while self.accept(","):
                fields.append(self.type(depth + 1))
            self.symbol("}")
            return ir.Struct(tuple(fields))
        word = self.take(r"(\w+|◾)\ufe0f?", "a type")[1]
        if word in _ERASED:
            return ir.ERASED
        if word not in ir.SCALAR_BYTES and word not in ir.BOXED_TYPES:
            known = ", ".join([*ir.SCALAR_BYTES, *ir.BOXED_TYPES, "struct {...}"])
            raise self.error(f"unknown type {word[:40]!r}; choose from {known}")
        return word
