"""Specs: the `name:key=value,key=value` notation for workloads and strategies."""

import math
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from dropbench.errors import InputError, unknown

MAX_CHARACTERS = 4000

# A separator counts only before `key=`, so paths and labels may hold colons and commas.
_KEY = r"(?=\s*[A-Za-z_][\w-]*\s*=)"
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?(?:e\+?\d{1,2})?)\s*(?:([kmg])i?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Key:
    """One parameter of a workload or strategy. `parse` raises ValueError with what it expects."""

    default: Any
    parse: Callable[[str], Any]
    help: str


@dataclass(frozen=True)
class Spec:
    """A spec as the user wrote it. Values stay text until `resolve` meets their keys."""

    name: str
    values: Mapping[str, str] = field(default_factory=dict)
    label: str | None = None
    written: str | None = None  # The name as the user wrote it, once `name` is a full path.

    @classmethod
    def parse(cls, text: str) -> Self:
        name, *rest = re.split(":" + _KEY, text, maxsplit=1)
        if not name.strip():
            raise InputError(f"spec {text!r} has no name; write name or name:key=value")
        if not name.isprintable() or len(text) > MAX_CHARACTERS or any(len(p.encode()) > 255 for p in name.split("/")):
            raise InputError(f"spec {text[:80]!r} is too long, or its name is not printable")
        values: dict[str, str] = {}
        for pair in re.split("," + _KEY, rest[0]) if rest else []:
            key, _, value = pair.partition("=")
            key = key.strip().lower()
            if key in values:
                raise InputError(f"spec {text!r} gives {key} twice; keep one")
            if not value.strip() or not value.isprintable():
                raise InputError(f"spec {text!r} needs a printable value for {key}")
            values[key] = value.strip()
        label = values.pop("label", None)
        return cls(name.strip(), values, label)

    def __str__(self) -> str:
        """The spec without its label."""
        pairs = ",".join(f"{key}={value}" for key, value in self.values.items())
        return f"{self.name}:{pairs}" if pairs else self.name

    @property
    def path(self) -> Path:
        """The name, taken as a file's."""
        return Path(os.path.expanduser(self.name))  # noqa: PTH111 (Path's own raises on an unknown user)

    @property
    def title(self) -> str:
        """What a row of results is called."""
        return self.label or str(replace(self, name=self.written or self.name))

    def with_value(self, key: str, value: str) -> Self:
        """One point of a sweep. A label is extended, so that the points stay apart."""
        label = self.label and f"{self.label} {key}={value}"
        return replace(self, values={**self.values, key: value}, label=label)

    def unknown(self, kind: str, known: Collection[str]) -> InputError:
        """The error for a name that is none of the known ones, though it may start with one."""
        first = re.split(r"[:,\s]", self.name)[0].lower()
        if first not in known:
            return unknown(kind, self.name, known)
        return InputError(f"bad {kind} {self.name!r}; write {first}:KEY=VALUE, and give each {kind} on its own")

    def resolve(self, keys: Mapping[str, Key]) -> dict[str, Any]:
        """Every key's value, with the defaults filled in."""
        resolved = {name: key.default for name, key in keys.items()}
        for name, text in self.values.items():
            if name not in keys:
                raise unknown(f"{self.name} key", name, [*keys, "label"])
            try:
                resolved[name] = keys[name].parse(text)
            except ValueError as error:
                raise InputError(f"bad {name} {text!r} in {self.title!r}: {error}") from None
        return resolved


def whole(low: int, high: int) -> Callable[[str], int]:
    """A parser of whole numbers written like 65536, 64K, 1M or 1e6."""

    def parse(text: str) -> int:
        if match := _SIZE.fullmatch(text.strip().replace("_", "")):
            value = Decimal(match[1]) * 1024 ** " kmg".index((match[2] or " ").lower())
            if low <= value <= high and value == int(value):
                return int(value)
        raise ValueError(f"expected a whole number from {low:,} to {high:,}, written like 24, 64K or 1e6")

    return parse


def written_whole(value: int) -> str:
    """A number as `whole` reads it: 2048 is 2K, and 1024 stays."""
    for suffix, unit in (("M", 1 << 20), ("K", 1 << 10)):
        if value > 1 << 10 and value % unit == 0:
            return f"{value // unit}{suffix}"
    return str(value)


def share(text: str) -> float:
    """A fraction, written like 0.25 or 25%."""
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise ValueError("expected a share from 0 to 1, written like 0.25 or 25%")
    return value


def one_of(*choices: str) -> Callable[[str], str]:
    """A parser of the given words, in any letter case."""

    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise unknown("value", text, choices)
        return text.lower()

    return parse
