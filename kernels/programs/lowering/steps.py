"""Straight-line instructions as lines of Python. Every value is one or more signed 64-bit words."""

from collections.abc import Iterator

from dropbench.kernels.layout import ARGUMENTS_AT, BOXED_ZERO, FIELDS_AT, TAG_AT, WORD
from dropbench.kernels.programs.globals import BUILT, STATUS_AT, VALUE_AT
from dropbench.kernels.programs.lowering.context import Context
from dropbench.workloads.ir import flow
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.interpret import traps
from dropbench.workloads.ir.primitives import NAT_LIMIT
from dropbench.workloads.ir.statics import ctor_bytes
from dropbench.workloads.ir.walk import instructions, leaves

Types = dict[str, ir.Type]

_SUFFIXES = {1: "_u8", 2: "_u16", 4: "_i32", 8: ""}


def literal(word: int) -> str:
    """64 bits, as Numba must see them to keep them signed."""
    signed = word - (word >> 63 << 64)
    return f"({signed + 1} - 1)" if signed == -NAT_LIMIT else str(signed)


class Steps:
    """Writes one function's instructions, which it must meet in an order that respects scope."""

    def __init__(self, context: Context, graph: flow.FlowGraph, prefix: str) -> None:
        self.context, self.graph, self.prefix = context, graph, prefix
        self._numbers: dict[str, int] = {}
        self._constants: set[str] = set()  # Variables that hold one. Lean emits no counting for these.
        self._slots: dict[int, int] = {}  # By the identity of the instruction.
        self.frame_bytes = 0
        for step in instructions(graph.function.body):
            if isinstance(step, ir.Let) and isinstance(step.expr, ir.Ctor) and step.expr.place == "stack":
                self._slots[id(step)] = self.frame_bytes
                self.frame_bytes += ctor_bytes(step.expr.shape, len(step.expr.args))

    def place(self, line: int) -> str:
        """For messages."""
        return flow.where(self.context.program, self.graph.function, line)

    def site(self, cause: traps.Cause, line: int) -> int:
        """A new trap site in this function."""
        return self.context.site(cause, self.place(line))

    def names(self, var: str, type_: ir.Type) -> list[str]:
        """The Python variables that hold `var`."""
        number = self._numbers.setdefault(var, len(self._numbers))
        return [f"{self.prefix}{number}_{leaf}" for leaf in range(len(leaves(type_)))]

    def enter(self, params: tuple[ir.Param, ...]) -> None:
        """Bring parameters into scope."""
        self._constants -= {param.name for param in params}

    def words(self, args: tuple[str, ...], types: Types) -> list[str]:
        """Expressions for all the words of these arguments."""
        erased = [str(BOXED_ZERO)]
        return [word for arg in args for word in (erased if arg == ir.ERASED else self.names(arg, types[arg]))]

    def lines(self, step: ir.Statement, types: Types) -> Iterator[str]:
        """All of an instruction that does not transfer control."""
        assert not isinstance(step, ir.Join)
        if isinstance(step, ir.Let):
            is_constant = isinstance(step.expr, ir.Call) and not step.expr.args
            (self._constants.add if is_constant else self._constants.discard)(step.var)
            yield from self._let(step, types)
            return
        target, *_ = names = self.names(step.var, types[step.var])
        match step:
            case ir.Inc() | ir.Dec() | ir.DecNz() if step.var not in self._constants:
                amount = f", {step.count}" if isinstance(step, ir.Inc) else ""
                for name, leaf in zip(names, leaves(types[step.var]), strict=True):
                    if leaf in ir.BOXED_TYPES:
                        yield f"{type(step).__name__.lower()}({name}{amount})"
            case ir.Del():
                yield f"delete({target})"
            case ir.Free():
                yield f"free_manual({target})"
            case ir.Deinit(name):
                yield f"store_i32({target}, 0)"
                yield from (f"dec(load({_field(target, i)}))" for i in range(self.graph.destructors[name]))
            case ir.SetTag(_, tag):
                yield f"store_u8({target} + {TAG_AT}, {tag})"
            case ir.Set(_, index, value) | ir.USet(_, index, value):
                yield f"store({_field(target, index)}, {self.words((value,), types)[0]})"
            case ir.SSet(_, index, offset, type_, value):
                yield f"store{_suffix(type_)}({_field(target, index, offset)}, {self.words((value,), types)[0]})"

    def _let(self, let: ir.Let, types: Types) -> Iterator[str]:
        context, expr = self.context, let.expr
        result, *rest = names = self.names(let.var, let.type)
        args = self.words(getattr(expr, "args", ()), types)
        match expr:
            case ir.Ctor(shape, _, place) if expr.allocates:
                slot = f"frame + {self._slots[id(let)]}, " if place == "stack" else ""
                size = ctor_bytes(shape, len(args))
                yield f"{result} = new_{place}({slot}{shape.tag}, {len(args)}, {size})"
                # A scalar area starts as zeros. LLVM drops these stores wherever an `sset` covers them.
                fields = args + ["0"] * ((size - FIELDS_AT) // WORD - len(args))
                yield from (f"store({_field(result, i)}, {word})" for i, word in enumerate(fields))
            case ir.Pap(name) if name in context.closures:
                yield f"{result} = new_closure({context.closures[name]}, {context.arity(name)}, {len(args)})"
                yield from (f"store({result} + {ARGUMENTS_AT + WORD * i}, {arg})" for i, arg in enumerate(args))
            case ir.Box(var) if types[var] not in ir.TAGGED_WHEN_BOXED:
                yield f"{result} = new_heap(0, 0, {FIELDS_AT + WORD})"
                yield f"store({_field(result, 0)}, {self.words((var,), types)[0]})"
            case ir.Pack():
                yield from assign(names, args)
            case ir.Unpack(index, var):
                wrapper = types[var]
                assert isinstance(wrapper, ir.Struct)
                start = len(leaves(ir.Struct(wrapper.fields[:index])))
                yield from assign(names, self.names(var, wrapper)[start : start + len(names)])
            case _:
                yield f"{result} = {self._value(let, args, types)}"
                yield from (f"{name} = load(at({context.results_at + WORD * i}))" for i, name in enumerate(rest))

    def _value(self, let: ir.Let, args: list[str], types: Types) -> str:
        context = self.context
        source = self.words((let.expr.var,), types)[0] if hasattr(let.expr, "var") else ""
        match let.expr:
            case ir.Num(number) | ir.Ctor(ir.Shape(number)):
                if let.type in ir.SCALAR_BYTES:
                    return literal(number)
                return literal(2 * number + 1) if number < NAT_LIMIT else self.fail(traps.OVERFLOW, let.line)
            case ir.Str(text):
                return f"new_string(at({context.literals_at + context.literals.offsets[text]}))"
            case ir.Proj(index) | ir.UProj(index):
                return f"load({_field(source, index)})"
            case ir.SProj(index, offset):
                return _load(let.type, _field(source, index, offset))
            case ir.Box():
                return f"{source} << 1 | 1"
            case ir.Unbox() if let.type in ir.TAGGED_WHEN_BOXED:
                return f"{source} >> 1 & {256 ** ir.SCALAR_BYTES[str(let.type)] - 1}"
            case ir.Unbox():
                return _load(let.type, _field(source, 0))
            case ir.IsShared():
                return f"is_shared({source})"
            case ir.App():
                return f"apply{len(args)}({', '.join([source, *args])})"
            case ir.Pap(name):
                return self.fail(traps.unimplemented(name), let.line)
            case ir.Call(name) if name in context.constants:
                constant = context.constants[name]
                built, build = f"load(at({constant + VALUE_AT}))", context.call(name, [], "")
                # An eager constant needs no test, except in code that may run before start-up has built it.
                if name not in context.eager or self.graph.function.name in context.at_start_up:
                    return f"{built} if likely(load(at({constant + STATUS_AT})) == {BUILT}) else {build}"
                return built
            case ir.Call(name):
                return context.call(name, args, self.place(let.line))
        raise AssertionError(let)

    def fail(self, cause: traps.Cause, line: int) -> str:
        """An expression that traps."""
        return f"fail({self.site(cause, line)})"


def assign(names: list[str], words: list[str]) -> Iterator[str]:
    """Assign in parallel."""
    pairs = [(name, word) for name, word in zip(names, words, strict=True) if name != word]
    if {name for name, _ in pairs}.isdisjoint(words):
        yield from (f"{name} = {word}" for name, word in pairs)
    else:
        yield from (f"t{i} = {word}" for i, (_, word) in enumerate(pairs))
        yield from (f"{name} = t{i}" for i, (name, _) in enumerate(pairs))


def _field(target: str, index: int, offset: int = 0) -> str:
    return f"{target} + {FIELDS_AT + WORD * index + offset}"


def _load(type_: ir.Type, address: str) -> str:
    suffix = _suffix(type_)
    return f"load_i32({address}) & {2**32 - 1}" if suffix == "_i32" else f"load{suffix}({address})"


def _suffix(type_: ir.Type) -> str:
    return _SUFFIXES[ir.SCALAR_BYTES[str(type_)]]
