"""The interpreter's heap: Python objects that count every event, and refuse every misuse."""

from __future__ import annotations

import struct
from dataclasses import dataclass, field

from dropbench.workloads.graphs.kinds import ARRAY, CLOSURE, LAST_CONSTRUCTOR, SCALAR_ARRAY, STRING
from dropbench.workloads.ir import statics
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.hashes import string_hash
from dropbench.workloads.ir.interpret import traps
from dropbench.workloads.ir.interpret.counts import Counts
from dropbench.workloads.ir.interpret.traps import MemoryFault, Trap
from dropbench.workloads.ir.statics import padded


@dataclass(eq=False, slots=True)
class Object:
    """`data` is a constructor's scalar area, or the contents of a string or a byte array."""

    tag: int
    fields: list[Value]
    size: int
    data: bytearray = field(default_factory=bytearray)
    count: int = 1
    place: str = "heap"
    function: str = ""
    alive: bool = True


Value = int | Object | tuple["Value", ...]  # An int is a scalar or a tagged value, and a tuple is a wrapper.

_ARRAY_HEAD = 24
_CONS = 1


class CheckedHeap:
    """Its public methods without a docstring are the routines of the same name in `PRIMITIVES`."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.counts = Counts()
        self.live: dict[Object, None] = {}
        self.live_bytes = 0

    def allocate(self, new: Object) -> Object:
        """Account for a new object."""
        for child in new.fields:
            self.alive(child)
        if new.place == "stack":
            self.counts.stack_objects += 1
            return new
        self._reserve(new.size)
        self.counts.allocations += 1
        self.live[new] = None
        self.live_bytes += new.size
        self.counts.peak_bytes = max(self.counts.peak_bytes, self.live_bytes)
        return new

    def release(self, dead: Object) -> None:
        """Return a cell, without touching its fields."""
        dead.alive = False
        if dead.place != "stack":
            del self.live[dead]
            self.live_bytes -= dead.size

    def alive(self, value: Value) -> Value:
        """`value`, unless it has been freed."""
        if isinstance(value, Object) and not value.alive:
            raise MemoryFault("use after free")
        return value

    def object(self, value: Value, tag: int | None = None) -> Object:
        """`value` as a live object with `tag`, or else as a constructor."""
        if not isinstance(value, Object):
            raise MemoryFault("a tagged value is used as an object")
        self.alive(value)
        if value.tag > LAST_CONSTRUCTOR if tag is None else value.tag != tag:
            raise MemoryFault(f"an object with tag {value.tag} is used as another kind")
        return value

    def inc(self, value: Value, count: int = 1) -> None:
        """Take references to an object, or to each one in a wrapper."""
        if isinstance(value, Object):
            self.alive(value)
            if value.count:
                value.count += count
                self.counts.increments += 1
        elif isinstance(value, tuple):
            for part in value:
                self.inc(part, count)

    def dec(self, value: Value, *, may_free: bool = True) -> None:
        """Give up a reference to an object, or to each one in a wrapper, and free all that dies."""
        if isinstance(value, int):
            return
        if isinstance(value, tuple):
            for part in value:
                self.dec(part, may_free=may_free)
            return
        pending, freed = [value], 0
        while pending:
            target = pending.pop()
            if not target.alive:
                raise MemoryFault("double free")
            if target.count:
                target.count -= 1
                self.counts.decrements += 1
                if not target.count:
                    if not may_free:
                        raise MemoryFault("decnz gave up the last reference")
                    pending += [child for child in target.fields if isinstance(child, Object)]
                    self.release(target)
                    freed += 1
        if freed:
            self.counts.cascades[freed] += 1

    def destroy(self, dead: Object) -> None:
        """Release each field in turn, and then the object."""
        dead.count = 0
        for child in dead.fields:
            self.dec(child)
        self.release(dead)

    def persist(self, root: Value) -> None:
        """Give count 0 to all that `root` reaches, and stop tracking it."""
        pending = [root]
        while pending:
            if isinstance(value := self.alive(pending.pop()), Object) and value in self.live:
                value.count, value.place = 0, "persistent"
                del self.live[value]
                pending += value.fields

    def settle(self) -> None:
        """At the end, only manual objects may be left, with whatever they keep alive."""
        leaked = [value for value in self.live if value.place == "manual"]
        counts, self.counts = self.counts, Counts()
        counts.leaked += len(leaked)
        for child in (child for value in leaked for child in value.fields):
            if isinstance(child, Object) and child.place != "manual":
                self.dec(child)
        self.counts = counts
        for value in leaked:
            del self.live[value]
        if lost := len(self.live):
            raise MemoryFault(f"leak: {lost} counted {'object is' if lost == 1 else 'objects are'} never freed")

    def _reserve(self, size: int) -> None:
        if self.live_bytes + size > self.max_bytes:
            raise Trap(
                traps.EXHAUSTED.status, f"{traps.EXHAUSTED.text} (the interpreter has {self.max_bytes >> 20} MiB)"
            )

    def string(self, text: str) -> Object:
        """A new string."""
        data = bytearray(text.encode())
        return self.allocate(Object(STRING, [], padded(33 + len(data)), data))

    def string_length(self, text: Value) -> int:
        return len(self.object(text, STRING).data.decode())

    def string_bytes(self, text: Value) -> int:
        return len(self.object(text, STRING).data)

    def string_hash(self, text: Value) -> int:
        return string_hash(bytes(self.object(text, STRING).data))

    def size(self, array: Value) -> int:
        if isinstance(array, Object) and array.tag == SCALAR_ARRAY:
            return len(self.object(array, SCALAR_ARRAY).data)
        return len(self.object(array, ARRAY).fields)

    def bytes_of_array(self, array: Value) -> Object:
        data = bytearray(number(element) & 255 for element in self.object(array, ARRAY).fields)
        result = self.allocate(Object(SCALAR_ARRAY, [], padded(_ARRAY_HEAD + len(data)), data))
        self.dec(array)
        return result

    def bytes_get(self, array: Value, index: int) -> int:
        return self.object(array, SCALAR_ARRAY).data[index] if index < self.size(array) else 0

    def array_empty(self, capacity: int) -> Object:
        return self.allocate(Object(ARRAY, [], _ARRAY_HEAD + 8 * capacity))

    def array_replicate(self, size: int, value: Value) -> Object:
        array = self.array_empty(size)
        array.fields = [value] * size
        if size > 1:
            self.inc(value, size - 1)
        elif not size:
            self.dec(value)
        return array

    def array_of_list(self, cells: Value) -> Object:
        elements, cell = [], cells
        while isinstance(cell, Object):
            head, cell = (element(self.object(cell, _CONS), index) for index in (0, 1))
            elements.append(head)
        return self._copy(elements, len(elements), cells)

    def array_to_list(self, array: Value) -> Value:
        cells: Value = 0
        for value in reversed(self.object(array, ARRAY).fields):
            self.inc(value)
            cells = self.allocate(Object(_CONS, [value, cells], 24))
        self.dec(array)
        return cells

    def array_peek(self, array: Value, index: int) -> Value:
        return element(self.object(array, ARRAY), index)

    def array_peek_or(self, default: Value, array: Value, index: int) -> Value:
        return self.array_peek(array, index) if index < self.size(array) else default

    def array_get(self, array: Value, index: int) -> Value:
        self.inc(value := self.array_peek(array, index))
        return value

    def array_get_or(self, default: Value, array: Value, index: int) -> Value:
        self.inc(value := self.array_peek_or(default, array, index))
        return value

    def array_push(self, array: Value, value: Value) -> Object:
        array = self.object(array, ARRAY)
        size, capacity = len(array.fields), (array.size - _ARRAY_HEAD) // 8
        if array.count != 1:
            array = self._copy(array.fields, 2 * capacity + 2 if capacity <= 2 * size else capacity, array)
        elif size == capacity:
            old, array = array, self.array_empty(2 * capacity + 2)
            array.fields = old.fields
            self.release(old)
        array.fields.append(self.alive(value))
        return array

    def array_pop(self, array: Value) -> Object:
        array = self._exclusive(array)
        if array.fields:
            self.dec(array.fields.pop())
        return array

    def array_set(self, array: Value, index: int, value: Value) -> Object:
        array = self._exclusive(array)
        self.dec(element(array, index))
        array.fields[index] = self.alive(value)
        return array

    def array_try_set(self, array: Value, index: int, value: Value) -> Value:
        if index < self.size(array):
            return self.array_set(array, index, value)
        self.dec(value)
        return array

    def array_swap(self, array: Value, one: int, other: int) -> Object:
        array = self._exclusive(array)
        array.fields[one], array.fields[other] = element(array, other), element(array, one)
        return array

    def array_try_swap(self, array: Value, one: int, other: int) -> Value:
        return self.array_swap(array, one, other) if max(one, other) < self.size(array) else array

    def _exclusive(self, value: Value) -> Object:
        array = self.object(value, ARRAY)
        return array if array.count == 1 else self._copy(array.fields, (array.size - _ARRAY_HEAD) // 8, array)

    def _copy(self, elements: list[Value], capacity: int, source: Value) -> Object:
        array = self.array_empty(capacity)
        array.fields = list(elements)
        self.inc(tuple(elements))
        self.dec(source)
        return array


def element(parent: Object, index: int) -> Value:
    """A field that has to exist."""
    if index >= len(parent.fields):
        raise MemoryFault(f"field {index} is used, of an object with {len(parent.fields)}")
    return parent.fields[index]


def number(value: Value) -> int:
    """A value that has to be tagged."""
    if not isinstance(value, int):
        raise MemoryFault("an object is used as a number")
    return value


def load_statics(program: ir.Program) -> tuple[dict[str, Value], int]:
    """Each static as an object, decoded from the image that compiled code loads, and that image's size."""
    image = statics.lay_out(program)
    objects: dict[int, Object] = {}
    for offset, size in image.sizes.items():
        raw = image.object_at(offset)
        tag, start, length, data = raw[7], _ARRAY_HEAD, 0, b""
        if tag == STRING:
            data = raw[32 : 31 + image.word(offset + 8)]
        elif tag == SCALAR_ARRAY:
            data = raw[start : start + image.word(offset + 8)]
        elif tag in (ARRAY, CLOSURE):
            length = (size - start) // 8
        else:
            start, length, data = 8, raw[6], raw[8 + 8 * raw[6] :]
        words = struct.unpack_from(f"<{length}Q", raw, start)
        fields: list[Value] = [word >> 1 if word & 1 else objects[word] for word in words]
        objects[offset] = Object(tag, fields, size, bytearray(data), 0, function=image.functions.get(offset, ""))
    return {name: objects[offset] for name, offset in image.offsets.items()}, len(image.data)
