"""Graphs from tables of references, one `parent,child` to a row.

The optional columns describe the row's child, or with the prefix `parent_`, its parent. A row that
names one object is no reference, and describes that object.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dropbench.errors import InputError, unknown
from dropbench.workloads import spec
from dropbench.workloads.graphs import graph as graphs
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import NULL, SCALAR, Graph, assemble, references
from dropbench.workloads.graphs.readers.table import Cells, Table, read_table

Numbers = NDArray[np.int64]

NOBODY = -1  # In place of an object's number, for an empty cell.
UNSTATED = -(2**63)  # In place of a value, for an empty cell.
BLANKS = {"", "-", "na", "n/a", "nan"}  # In the optional columns only: any of these can be an id.
TOTALS = {"total", "totals", "grand total", "sum"}

# Two more kinds make the row a field that refers to no object. They are below every tag.
TAGS = {name: kind.tag for name, kind in kinds.KINDS.items()} | {"scalar": SCALAR, "null": NULL}
# One trailing zero is how data frames write whole numbers. Three could be thousands.
_WHOLE = re.compile(r"0x([0-9a-f]{1,16})|([+-]?[0-9]{1,20})(?:[.,]00?)?")


def _whole(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if match := _WHOLE.fullmatch(text):
            value = int(match[1], 16) if match[1] else int(match[2])
            if low <= value <= high:
                return value
        raise ValueError(f"write a whole number from {low:,} to {high:,}, like 4096 or 0x1000")

    return parse


def _tag(text: str) -> int:
    with suppress(ValueError):
        if graphs.FIXED_BYTES[tag := _whole(0, 255)(text)] >= 0:
            return tag
    name = re.sub(r"[\s_]+", "-", text)
    if name not in TAGS:
        raise unknown("kind", text, TAGS)
    return TAGS[name]


def _size(text: str) -> int:
    """Also as a spec writes it, 64K or 1e6. An address in that form would have lost digits."""
    parser = spec.whole if re.fullmatch(r"[0-9.]+(e\+?[0-9]+|[kmg])", text) else _whole
    return parser(0, graphs.MAX_OBJECT_BYTES)(text)


_unsigned = _whole(0, 2**64 - 2)


def _address(text: str) -> int:
    return _unsigned(text) + UNSTATED + 1  # Only their order matters, and this fits them in 64 signed bits.


PARSERS: dict[str, Callable[[str], int]] = {
    "kind": _tag,
    "size": _size,
    "count": _whole(-graphs.MAX_COUNT, graphs.MAX_COUNT),
    "address": _address,
}
PREFIXES = ("", "child_", "parent_")


class _Property(NamedTuple):
    """What the file says about each object."""

    values: Numbers
    rows: Numbers  # Where it first says so.

    def otherwise(self, default: Numbers | int) -> Numbers:
        return np.where(self.values == UNSTATED, default, self.values)


class _EdgeList:
    """Objects are numbered here by first appearance."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.values = {name: self._parse(name) for name in table.columns if name not in ("parent", "child")}
        self.plain_fields = np.zeros(len(table.lines), np.int64)  # SCALAR, NULL, or 0 for neither.
        for name in self.values.keys() & {"kind", "child_kind", "parent_kind"}:
            tags = self.values[name]
            plain = (tags == SCALAR) | (tags == NULL)
            if (orphans := plain & ((table.columns["parent"] == "") | (name == "parent_kind"))).any():
                raise table.error(orphans.argmax(), "only a child can be scalar or null; give it a parent")
            self.plain_fields[plain] = tags[plain]

        names = np.column_stack([table.columns["parent"], table.columns["child"]])
        names[self.plain_fields != 0, 1] = ""
        named = names.astype(bool)
        if (nameless := ~named.any(axis=1)).any():
            raise table.error(nameless.argmax(), "the row describes no object; give it a parent or a child")
        last = "".join(names[-1])
        if last.lower().rstrip(":") in TOTALS and (names == last).sum() == 1:
            raise table.error(-1, f"{last!r} looks like a sum, not an object; remove the row, or move it up")
        numbers = np.full(names.shape, NOBODY)
        self.ids: Cells
        numbers[named], self.ids = pd.factorize(names[named])
        self.parents, self.children = numbers.T

    def graph(self) -> Graph:
        n = len(self.ids)
        is_field = (self.parents != NOBODY) & ((self.children != NOBODY) | (self.plain_fields != 0))
        owners = self.parents[is_field]
        fields = np.where(self.children == NOBODY, self.plain_fields, self.children)[is_field]
        roots = np.flatnonzero(np.bincount(fields[fields >= 0], minlength=n) == 0)
        widths, needed = np.bincount(owners, minlength=n), references(n, fields, roots)

        kind, size, count, address = map(self._property, PARSERS)
        tags, counts = kind.otherwise(kinds.CONSTRUCTOR), count.otherwise(needed)
        self._check_kinds(tags, kind.rows, widths, np.flatnonzero(is_field), fields)
        for at in np.flatnonzero((counts != 0) & (np.abs(counts) < needed))[:1]:
            cause = f"has count {counts[at]} but {needed[at]} references; raise the count, or leave it empty"
            raise self._error(count.rows[at], at, cause)

        order = self._order(address)
        rank = np.empty(n, np.int64)
        rank[order] = np.arange(n)
        fields[fields >= 0] = rank[fields[fields >= 0]]
        return assemble(
            tags[order],
            widths[order],
            fields[np.argsort(rank[owners], kind="stable")],
            rank[roots],
            sizes=size.otherwise(0)[order],
            counts=counts[order],
            ids=self.ids[order],
        )

    def _check_kinds(
        self, tags: Numbers, kind_rows: Numbers, widths: Numbers, field_rows: Numbers, fields: Numbers
    ) -> None:
        """Refuse fields that their owner's kind cannot hold, while their lines are still known."""
        least, most = graphs.MIN_FIELDS[tags], graphs.MAX_FIELDS[tags]
        for at in np.flatnonzero((tags > kinds.LAST_CONSTRUCTOR) & ((widths < least) | (widths > most)))[:1]:
            allowed = least[at] if least[at] == most[at] else f"at most {most[at]}"
            cause = f"has {widths[at]} fields, but its kind takes {allowed}; change its kind or its rows"
            raise self._error(kind_rows[at], at, f"{cause} (`kind` describes a row's child)")
        owner_tags = tags[self.parents[field_rows]]
        holds_task = (fields >= 0) & (tags[np.maximum(fields, 0)] == kinds.TASK)
        faults = {
            "has a null field, as only a thunk or ref can; make it scalar": (
                (fields == NULL) & ~np.isin(owner_tags, (kinds.THUNK, kinds.REF))
            ),
            "is a promise; give its child the kind task": (owner_tags == kinds.PROMISE) & ~holds_task,
        }
        for cause, wrong in faults.items():
            for row in field_rows[wrong][:1]:
                raise self._error(row, self.parents[row], cause)

    def _parse(self, column: str) -> Numbers:
        codes, texts = pd.factorize(self.table.columns[column])
        parse, values = PARSERS[column.rpartition("_")[2]], list[int]()
        try:
            values.extend(UNSTATED if text in BLANKS else parse(text) for text in map(str.lower, texts))
        except ValueError as error:
            bad = len(values)
            cause = f"{error}" if isinstance(error, InputError) else f"bad {column} {texts[bad]!r}; {error}"
            raise self.table.error((codes == bad).argmax(), cause) from None
        return np.array(values, np.int64)[codes]

    def _property(self, name: str) -> _Property:
        """Gather a property from every column that states it. All statements about an object must agree."""
        found = _Property(np.full(len(self.ids), UNSTATED), np.zeros(len(self.ids), np.int64))
        for column in (prefix + name for prefix in PREFIXES if prefix + name in self.values):
            if column.startswith("parent_"):
                subjects = self.parents
            elif column.startswith("child_"):
                subjects = self.children
            else:
                subjects = np.where((self.children == NOBODY) & (self.plain_fields == 0), self.parents, self.children)
            rows = np.flatnonzero((self.values[column] != UNSTATED) & (subjects != NOBODY))
            subjects, values = subjects[rows], self.values[column][rows]
            objects, first = np.unique(subjects, return_index=True)
            new = found.values[objects] == UNSTATED
            found.values[objects[new]], found.rows[objects[new]] = values[first[new]], rows[first[new]]
            for at in np.flatnonzero(found.values[subjects] != values)[:1]:
                text, line = self.table.columns[column][rows[at]], self.table.lines[found.rows[subjects[at]]]
                cause = f"has {name} {text!r} here and another on line {line}; make them agree"
                hint = f", or if the column describes parents, call it parent_{name}" * (column == name)
                raise self._error(rows[at], subjects[at], cause + hint)
        return found

    def _order(self, address: _Property) -> Numbers:
        """The objects in order of allocation."""
        missing = address.values == UNSTATED
        if missing.all():
            return np.arange(len(self.ids))
        for at in np.flatnonzero(missing)[:1]:
            row = ((self.parents == at) | (self.children == at)).argmax()
            raise self._error(row, at, "has no address, though others do; give it one in a row of its own")
        order = np.argsort(address.values, kind="stable")
        for at in np.flatnonzero(np.diff(address.values[order]) == 0)[:1]:
            first, second = order[at : at + 2]
            cause = f"has the address of {self.ids[first]!r}; give each object its own"
            raise self._error(address.rows[second], second, cause)
        return order

    def _error(self, row: int | np.integer, subject: int | np.integer, cause: str) -> InputError:
        return self.table.error(row, f"object {self.ids[subject]!r} {cause}")


def read_edge_list(path: Path) -> Graph:
    table = read_table(path, ("parent", "child"), [prefix + name for name in PARSERS for prefix in PREFIXES])
    if not len(table.lines):
        raise InputError(f"{path} has no rows below its header; add a row for each reference")
    return _EdgeList(table).graph()
