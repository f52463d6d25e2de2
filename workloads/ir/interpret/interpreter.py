"""Runs a program in plain Python. It is the oracle: slow, exact, and intolerant of any memory error.

It does not assume that the program was verified. A frame is a generator that yields its calls to one
driving loop, so the program's recursion never becomes Python's.
"""

import math
import time
from collections.abc import Callable, Generator
from typing import Any

from dropbench.workloads.graphs.kinds import CLOSURE
from dropbench.workloads.ir import flow
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.entry import eager_constants, runnable
from dropbench.workloads.ir.interpret import traps
from dropbench.workloads.ir.interpret.checked_heap import CheckedHeap, Object, Value, element, load_statics, number
from dropbench.workloads.ir.interpret.counts import Execution
from dropbench.workloads.ir.interpret.traps import MemoryFault, OutOfSteps, Trap
from dropbench.workloads.ir.primitives import NAT, NAT_LIMIT, PRIMITIVES, Primitive, signature
from dropbench.workloads.ir.statics import ctor_bytes, padded

MAX_DEPTH = 200_000
MAX_HEAP_BYTES = 64 * 2**20

# A frame yields another frame to call it, and is sent the result. Returning a frame is a tail call.
Frame = Generator["Frame", Value, "Value | Frame"]


def interpret(
    program: ir.Program, entry: str, arg: int, *, max_steps: float = math.inf, timeout_s: float = math.inf
) -> Execution:
    """Run `entry arg`. Raises `Trap` if there is no answer: a `MemoryFault` for a memory error."""
    machine = _Machine(runnable(program, entry, arg), max_steps, timeout_s)
    try:
        answer = machine.drive(machine.start(entry, arg))
        machine.place = program.by_name[entry], 0
        if not isinstance(answer, int):
            raise Trap(*traps.NOT_NATURAL)
        machine.heap.settle()
    except Trap as trap:
        trap.args = (f"{flow.where(program, *machine.place)}: {trap}",)
        raise trap.with_traceback(None) from None
    return Execution(answer, machine.heap.counts, machine.startup.counts, machine.static_bytes)


class _Machine:
    def __init__(self, program: ir.Program, max_steps: float, timeout_s: float) -> None:
        self.program, self.graphs = program, flow.graphs(program)
        self.heap, self.startup = CheckedHeap(MAX_HEAP_BYTES), CheckedHeap(MAX_HEAP_BYTES)
        self.constants, self.static_bytes = load_statics(program)
        self.building: set[str] = set()
        self.steps, self.max_steps = 0, max_steps
        self.deadline = time.monotonic() + timeout_s
        self.place: tuple[ir.Decl, int] = program.decls[0], 0

    def drive(self, frame: Frame) -> Value:
        callers: list[Frame] = []
        sent: Any = None
        while True:
            try:
                callee = frame.send(sent)
            except StopIteration as stop:
                if not isinstance(stop.value, int | Object | tuple):
                    frame, sent = stop.value, None
                elif callers:
                    frame, sent = callers.pop(), stop.value
                else:
                    return stop.value
            else:
                callers.append(frame)
                frame, sent = callee, None
                if len(callers) > MAX_DEPTH:
                    raise Trap(
                        traps.TOO_DEEP.status, f"{traps.TOO_DEEP.text} (the interpreter allows {MAX_DEPTH} frames)"
                    )

    def start(self, entry: str, arg: int) -> Frame:
        for constant in eager_constants(self.program):
            yield self._constant(constant.name)
        return self._call(entry, [arg])

    def _constant(self, name: str) -> Frame:
        if name not in self.constants:
            if name in self.building:
                raise Trap(*traps.CIRCULAR)
            self.building.add(name)
            outer, self.heap = self.heap, self.startup
            self.constants[name] = yield self._call(name, [])
            self.heap.persist(self.constants[name])
            if outer is not self.startup:
                self.startup.settle()
            self.heap = outer
        return self.constants[name]

    def _apply(self, closure: Value, args: list[Value]) -> Frame:
        """As in Lean, applying a tagged value, which stands for an erased function, gives it back."""
        if isinstance(closure, int):
            self.heap.dec(tuple(args))
            return closure
        target = self.heap.object(closure, CLOSURE)
        args = [*target.fields, *args]
        arity = self._arity(target.function)
        extended = self._closure(target.function, args) if len(args) < arity else None
        if target.count == 1:
            self.heap.release(target)
        else:
            self.heap.inc(tuple(target.fields))
            self.heap.dec(target)
        if extended:
            return extended
        call = self._call(target.function, args[:arity])
        return call if len(args) == arity else self._apply((yield call), args[arity:])

    def _arity(self, name: str) -> int:
        if not isinstance(target := signature(self.program, name), ir.Def | ir.Extern):
            raise Trap(*traps.unimplemented(name))
        return len(target.params)

    def _closure(self, name: str, args: list[Value]) -> Object:
        self._arity(name)
        return self.heap.allocate(Object(CLOSURE, args, 24 + 8 * len(args), function=name))

    def _call(self, name: str, args: list[Value]) -> Frame:
        if name not in self.graphs:
            return self._primitive(name, args)
        graph = self.graphs[name]
        node, function = graph.nodes[0], graph.function
        values: dict[str, Value] = {ir.ERASED: 0}
        slots: dict[Object, str] = {}  # The stack objects that have not met their endstack.
        params = function.params
        while True:
            values.update(zip([param.name for param in params], args, strict=True))
            self.steps += len(node.steps)
            if self.steps > self.max_steps:
                raise OutOfSteps(self.max_steps)
            if time.monotonic() > self.deadline:
                raise TimeoutError
            for step, types in node.steps:
                self.place = function, step.line
                if type(step) is not ir.Let:
                    if not isinstance(step, ir.Terminator):
                        self._execute(step, values, slots)
                elif (callee := self._callee(step.expr, values)) is None:
                    values[step.var] = self._evaluate(step, values, types, slots)
                elif not slots and step is node.returned:
                    return callee
                else:
                    values[step.var] = yield callee
            match step:
                case ir.Case(var):
                    value = self.heap.alive(values[var])
                    if not (arm := node.arm(value.tag if isinstance(value, Object) else number(value))):
                        raise Trap(*traps.NO_TAG)
                    node, params, args = arm, (), []
                case ir.Jmp(_, names):
                    node, args = node.successors[0], [values[name] for name in names]
                    params = node.params
                case ir.Ret(var):
                    if slots:
                        raise MemoryFault(f"stack object {min(slots.values())} has no endstack")
                    return self.heap.alive(values[var])
                case _:
                    raise Trap(*traps.UNREACHABLE)

    def _callee(self, expr: ir.Expr, values: dict[str, Value]) -> Frame | None:
        """The frame that `expr` needs, if it needs one."""
        if type(expr) is ir.App:
            return self._apply(values[expr.var], [values[arg] for arg in expr.args])
        if type(expr) is not ir.Call or expr.name not in self.graphs or expr.name in self.constants:
            return None
        return self._call(expr.name, [values[arg] for arg in expr.args]) if expr.args else self._constant(expr.name)

    def _primitive(self, name: str, args: list[Value]) -> Value:
        row: Primitive | None = PRIMITIVES.get(name)
        if row is None:
            raise Trap(*traps.unimplemented(name))
        *kinds, wanted = row.kinds
        passed = [
            arg if kind in ir.REFERENCE_TYPES else number(arg)
            for arg, kind in zip(args, kinds, strict=True)
            if kind != ir.ERASED
        ]
        routine: Callable[..., Value] = row.python or getattr(self.heap, row.routine)
        result = routine(*passed)
        if wanted == NAT:
            return _natural(number(result))
        return number(result) % 256 ** ir.INTEGER_BYTES[wanted] if wanted in ir.INTEGER_BYTES else result

    def _evaluate(
        self, let: ir.Let, values: dict[str, Value], types: dict[str, ir.Type], slots: dict[Object, str]
    ) -> Value:
        heap, width = self.heap, _width(let.type)
        match let.expr:
            case ir.Call(name, args):
                if name in self.constants:
                    return self.constants[name]
                return self._primitive(name, [values[arg] for arg in args])
            case ir.Num(value):
                return value if width else _natural(value)
            case ir.Proj(index, var):
                return element(heap.object(values[var]), index)
            case ir.Ctor(shape, args, place) as ctor:
                if not ctor.allocates:
                    return shape.tag
                fields, area = [values[arg] for arg in args], bytearray(padded(shape.area_bytes))
                new = Object(shape.tag, fields, ctor_bytes(shape, len(args)), area, int(place != "manual"), place)
                if place == "stack":
                    if let.var in slots.values():
                        raise MemoryFault(f"{let.var} is made again before its endstack")
                    slots[new] = let.var
                return heap.allocate(new)
            case ir.IsShared(var):
                return int(not isinstance(tested := heap.alive(values[var]), Object) or tested.count != 1)
            case ir.Str(text):
                return heap.string(text)
            case ir.Pap(name, args):
                return self._closure(name, [values[arg] for arg in args])
            case ir.UProj(index, var) | ir.SProj(index, _, var):
                return int.from_bytes(self._area(values[var], index, getattr(let.expr, "offset", 0), width), "little")
            case ir.Box(var):
                if types[var] in ir.TAGGED_WHEN_BOXED:
                    return values[var]
                return heap.allocate(Object(0, [], 16, bytearray(number(values[var]).to_bytes(8, "little"))))
            case ir.Unbox(var):
                if let.type in ir.TAGGED_WHEN_BOXED:
                    return number(values[var]) % 256**width  # type: ignore[no-any-return]
                return int.from_bytes(self._area(values[var], 0, 0, width), "little")
            case ir.Pack(args):
                return tuple(values[arg] for arg in args)
            case ir.Unpack(index, var) if isinstance(parts := values[var], tuple):
                return parts[index]
        raise AssertionError(let)

    def _execute(self, step: ir.Statement, values: dict[str, Value], slots: dict[Object, str]) -> None:
        assert not isinstance(step, ir.Let | ir.Join)
        heap, value = self.heap, values[step.var]
        match step:
            case ir.Dec():
                heap.dec(value)
            case ir.Inc(_, count):
                heap.inc(value, count)
            case ir.DecNz():
                heap.dec(value, may_free=False)
            case ir.Set(_, index, stored):
                element(parent := self._writable(value), index)
                parent.fields[index] = heap.alive(values[stored])
            case ir.SetTag(_, tag):
                self._writable(value).tag = tag
            case ir.USet() | ir.SSet():
                width, offset = (_width(step.type), step.offset) if isinstance(step, ir.SSet) else (8, 0)
                area = self._area(self._writable(value), step.index, offset, width)
                area[:] = number(values[step.value]).to_bytes(width, "little")
            case ir.Del() if isinstance(value, Object):
                heap.release(self._last_reference(value, ("heap", "stack"), 1, "del"))
            case ir.Deinit():
                heap.destroy(self._last_reference(value, ("stack",), 1, "deinit"))
            case ir.Free():
                heap.destroy(self._last_reference(value, ("manual",), 0, "free"))
            case ir.EndStack(var):
                if not isinstance(value, Object) or not slots.pop(value, None):
                    raise MemoryFault(f"{var} is not an open stack object of this frame")
                if value.alive:
                    raise MemoryFault(f"{var} is still referred to at its endstack")

    def _last_reference(self, value: Value, places: tuple[str, ...], count: int, word: str) -> Object:
        if isinstance(value, Object) and not value.alive:
            raise MemoryFault("double free")
        dead = self.heap.object(value)
        if dead.place not in places or dead.count != count:
            raise MemoryFault(f"{word} is given a {dead.place} object with count {dead.count}")
        return dead

    def _writable(self, value: Value) -> Object:
        target = self.heap.object(value)
        if target.count != 1 and target.place != "manual":
            raise MemoryFault("a shared object is changed in place")
        return target

    def _area(self, value: Value, index: int, offset: int, width: int) -> memoryview:
        target = self.heap.object(value)
        start = 8 * (index - len(target.fields)) + offset
        if not 0 <= start <= len(target.data) - width:
            raise MemoryFault("a scalar lies outside its object's scalar area")
        return memoryview(target.data)[start : start + width]


def _width(type_: ir.Type) -> int:
    return ir.SCALAR_BYTES.get(type_, 0) if isinstance(type_, str) else 0


def _natural(value: int) -> int:
    if value >= NAT_LIMIT:
        raise Trap(*traps.OVERFLOW)
    return int(value)
