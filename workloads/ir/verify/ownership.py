"""What the verifier knows at one point of one path: the references held, and why each value is alive.

A value's *credits* are the references to it that the frame must still spend. A value is *supported*, and so
safe to use, while it has a credit, belongs to the caller, or is held by a field of a supported value.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple


class Violation(Exception):
    """A broken rule, which the verifier gives a place."""


class Regime(Enum):
    """How a value is managed."""

    PLAIN = auto()  # Tagged, persistent, or a wide scalar: there is nothing to track.
    BYTE = auto()  # A u8, which may be branched on twice.
    FLAG = auto()  # The u8 that `isShared` gave.
    COUNTED = auto()
    STACK = auto()
    MANUAL = auto()
    ENDED = auto()  # A manual object after its `free`, or a stack object after its `endstack`.


REFERENCES = (Regime.COUNTED, Regime.STACK, Regime.MANUAL, Regime.ENDED)
DEEP = -1  # In place of a field's index: somewhere below the holder, for as long as it is not changed.


class Value(NamedTuple):
    """Facts about one value. Other values are named by number.

    A loaded field is in its parent's `fields`. It is also *held*, with the parent among its `holders`,
    unless the frame has taken over that reference, which it may do only while the parent is `unique`.
    """

    kind: Regime
    credits: int = 0
    borrowed: bool = False
    unique: bool = False
    changed: bool = False
    fields: tuple[tuple[int, int], ...] = ()  # (index, child)
    holders: frozenset[tuple[int, int]] = frozenset()  # (parent, index)
    known: int | None = None  # A byte's value on this path, or the tag of an object built on it.
    site: tuple[str, str] = ("", "")  # A stack object's variable and constructor.


PLAIN = 0  # The number of every plain value.
Binding = int | tuple["Binding", ...]  # A wrapper is its parts.


def flatten(binding: Binding) -> Iterator[int]:
    """The values in a variable."""
    if isinstance(binding, int):
        yield binding
    else:
        for part in binding:
            yield from flatten(part)


@dataclass
class Ledger:
    """The variables in scope, and the values that they and their fields name."""

    variables: dict[str, Binding] = field(default_factory=dict)
    values: list[Value] = field(default_factory=lambda: [Value(Regime.PLAIN)])
    tests: dict[int, int] = field(default_factory=dict)  # For an object, the flag that is still true of it.
    # Where a value's holders led, which spares a long chain a walk at each use. Cutting any link clears it.
    _keepers: dict[int, int] = field(default_factory=dict, init=False)

    def copy(self) -> Ledger:
        """For following another arm."""
        return Ledger(dict(self.variables), list(self.values), dict(self.tests))

    def add(self, value: Value) -> int:
        """Number a new value."""
        self.values.append(value)
        return len(self.values) - 1

    def update(self, number: int, **facts: object) -> None:
        """Change some facts about a value."""
        self.values[number] = self.values[number]._replace(**facts)  # type: ignore[arg-type]

    def is_plain(self, number: int) -> bool:
        """Whether there is no reference to account for."""
        return self.values[number].kind not in REFERENCES

    def make_plain(self, number: int) -> None:
        """Learn that a value is tagged, so that it never had any credits."""
        if self.values[number].kind is Regime.COUNTED:
            self.values[number] = self.values[PLAIN]

    def name(self, number: int) -> str:
        """What to call a value in a message."""
        names = (name for name, binding in self.variables.items() if number in flatten(binding))
        return next(names, "a field")

    def holders(self, number: int) -> Iterator[tuple[int, int]]:
        """The fields that are known to hold a value."""
        return (edge for edge in self.values[number].holders if edge[1] != DEEP or not self.values[edge[0]].changed)

    def keeps_itself(self, number: int) -> bool:
        """Whether a value is supported without the help of a holder."""
        value = self.values[number]
        return bool(value.credits) or value.borrowed or value.kind is Regime.MANUAL or self.is_plain(number)

    def supported(self, number: int) -> bool:
        """Whether the value is surely alive."""
        pending, seen = [number], {number}
        while pending:
            current = pending.pop()
            for keeper in (current, self._keepers.get(current, current)):
                if self.keeps_itself(keeper):
                    self._keepers[number] = keeper
                    return True
            if self.values[current].kind is not Regime.ENDED:
                parents = {parent for parent, _ in self.holders(current)} - seen
                seen |= parents
                pending += parents
        return False

    def use(self, number: int) -> None:
        """Read a value."""
        if not self.supported(number):
            raise Violation(f"{self.name(number)} is used when nothing keeps it alive; an inc may be missing")

    def publish(self, number: int) -> None:
        """Let other code see an object. It must have all its fields back, and may not stay unique."""
        value = self.values[number]
        if value.unique:
            self.update(number, unique=False)
            for index, child in value.fields:
                if not self.is_plain(child) and (number, index) not in self.values[child].holders:
                    if not self.acquire(child):
                        raise Violation(f"{self.name(number)} is used after its field {index} was spent")
                    self.store(number, index, child)
            self.update(number, unique=value.kind is Regime.MANUAL)
        self.tests.pop(number, None)

    def acquire(self, number: int) -> bool:
        """Make sure of a credit, taking it from a unique holder if need be."""
        value = self.values[number]
        if value.credits or value.kind is Regime.MANUAL or self.is_plain(number):
            return True
        for parent, index in sorted(value.holders):
            if index != DEEP and self.values[parent].unique:
                self.take(parent, index)
                return True
        return False

    def spend(self, number: int) -> None:
        """Give up one credit."""
        if self.values[number].kind is Regime.ENDED or not self.acquire(number):
            raise Violation(f"{self.name(number)} is spent, but no reference to it is held; an inc may be missing")
        self.publish(number)
        self.credit(number, -1)

    def credit(self, number: int, count: int) -> None:
        """Change the credits of a value that has a count."""
        if self.values[number].kind in (Regime.COUNTED, Regime.STACK):
            self.update(number, credits=self.values[number].credits + count)

    def load(self, parent: int, index: int) -> int:
        """A field's value. Every load of an unchanged field gives the same one."""
        if self.is_plain(parent):
            return PLAIN
        if (child := dict(self.values[parent].fields).get(index)) is None:
            child = self.add(Value(Regime.COUNTED, borrowed=self.values[parent].borrowed))
            self._link(parent, index, child)
        return child

    def store(self, parent: int, index: int, child: int) -> None:
        """Move one of the frame's credits into a field."""
        self.spend(child)
        self._link(parent, index, child)

    def take(self, parent: int, index: int) -> None:
        """Move a field's reference to the frame, unless it has moved already."""
        child = self.load(parent, index)
        self._keepers.clear()
        self.update(parent, changed=True)
        if (parent, index) in (holders := self.values[child].holders):
            self.update(child, holders=holders - {(parent, index)})
            self.credit(child, 1)

    def end(self, number: int) -> None:
        """An object's memory is gone, and it holds nothing any more."""
        self._keepers.clear()
        self.values[number] = Value(Regime.ENDED)

    def _link(self, parent: int, index: int, child: int) -> None:
        fields = dict(self.values[parent].fields) | {index: child}
        self.update(parent, fields=tuple(sorted(fields.items())))
        if not self.is_plain(child):
            self.update(child, holders=self.values[child].holders | {(parent, index)})

    def abandon_manual_objects(self, kept: Container[int] = ()) -> None:
        """A manual object may leak, but with all its fields in it."""
        for number, value in enumerate(self.values):
            if value.kind is Regime.MANUAL and number not in kept:
                self.publish(number)

    def check_settled(self, number: int) -> None:
        """The frame is losing sight of a value, so it must have finished with it."""
        value = self.values[number]
        if value.kind is Regime.STACK:
            raise Violation(f"stack object {value.site[0]} has no endstack on this path")
        if value.credits:
            raise Violation(f"{self.name(number)} leaks on this path; a dec may be missing")
