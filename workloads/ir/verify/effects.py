"""What each straight-line instruction does to the references that the frame holds."""

from functools import cached_property

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.primitives import NAT_LIMIT, PRIMITIVES, signature
from dropbench.workloads.ir.verify.ownership import DEEP, PLAIN, Binding, Ledger, Regime, Value, Violation, flatten


def fresh(state: Ledger, type_: ir.Type, *, borrowed: bool = False) -> Binding:
    """A value of which only the type is known. Unless borrowed, it comes with a credit."""
    if isinstance(type_, ir.Struct):
        return tuple(fresh(state, part, borrowed=borrowed) for part in type_.fields)
    if type_ in ir.REFERENCE_TYPES:
        return state.add(Value(Regime.COUNTED, credits=int(not borrowed), borrowed=borrowed))
    return state.add(Value(Regime.BYTE)) if type_ == "u8" else PLAIN


class Effects:
    """Applies one block's instructions to a state, and raises `Violation` at one that the state does not allow."""

    def __init__(self, program: ir.Program, state: Ledger, *, strict_scalars: bool = False) -> None:
        self.program, self.state, self.strict_scalars = program, state, strict_scalars

    def binding(self, var: str) -> Binding:
        """What a variable, or `◾`, stands for."""
        return PLAIN if var == ir.ERASED else self.state.variables[var]

    def pass_as(self, arg: str, param: ir.Param) -> None:
        """Lean knows a value to be tagged if it passes it at a type that has no count."""
        if param.type in ("tagged", "void", ir.ERASED):
            self.state.make_plain(*self._numbers(arg))

    def apply(self, step: ir.Statement | ir.Terminator, types: dict[str, ir.Type]) -> None:
        """Follow one instruction, given the types of its variables."""
        state = self.state
        match step:
            case ir.Let(var, type_, expr):
                state.variables[var] = self._evaluate(var, type_, expr, types)
            case ir.Inc(var, count):
                for number in self._numbers(var):
                    state.use(number)
                    state.publish(number)
                    state.credit(number, count)
            case ir.Dec(var):
                self._spend(var)
            case ir.DecNz(var):
                self._spend(var)
                if not all(map(state.supported, self._numbers(var))):
                    raise Violation(f"decnz may give up the last reference to {var}; use dec")
            case ir.Set(var, index, value):
                number = self._unique(var)
                state.take(number, index)
                state.store(number, index, self._numbers(value)[0])
            case ir.SetTag(var, tag):
                state.update(self._unique(var), known=tag)
            case ir.USet(var) | ir.SSet(var) if self.strict_scalars:
                self._unique(var)
            case ir.USet(var) | ir.SSet(var):
                self._read(var)
            case ir.Del(var) if not state.is_plain(self._read(var)):
                self._delete(var)
            case ir.Deinit(name, var):
                number = self._stack_object(var)
                if state.values[number].site[1] != name:
                    raise Violation(f"{var} is a [{state.values[number].site[1]}], not a [{name}]")
                state.spend(number)
                self._require_dead(var, number, "deinit")
            case ir.EndStack(var):
                self._end(var, self._stack_object(var), "endstack")
            case ir.Free(var):
                self._free(var)
            case ir.Ret(var):
                self._spend(var)
                state.abandon_manual_objects()
                for number in range(len(state.values)):
                    state.check_settled(number)

    def _evaluate(self, var: str, type_: ir.Type, expr: ir.Expr, types: dict[str, ir.Type]) -> Binding:
        state = self.state
        match expr:
            case ir.Num(value) if type_ == "u8":
                return state.add(Value(Regime.BYTE, known=value))
            case ir.Num(value) if value < NAT_LIMIT:
                return PLAIN
            case ir.Ctor() if not expr.allocates:
                return state.add(Value(Regime.BYTE, known=expr.shape.tag)) if type_ == "u8" else PLAIN
            case ir.Ctor():
                return self._construct(var, expr)
            case ir.Proj(index, parent):
                child = state.load(self._read(parent), index)
                if type_ not in ir.REFERENCE_TYPES:
                    state.make_plain(child)
                return child
            case ir.Unbox(box) if type_ in ir.TAGGED_WHEN_BOXED:
                state.make_plain(self._numbers(box)[0])
            case ir.UProj() | ir.SProj() | ir.Unbox():
                self._read(expr.var)
            case ir.Box(scalar) if types[scalar] in ir.TAGGED_WHEN_BOXED:
                return PLAIN
            case ir.IsShared(tested):
                return self._test(tested)
            case ir.Pack(args):
                return tuple(map(self.binding, args))
            case ir.Unpack(index, wrapper):
                parts = self.binding(wrapper)
                assert isinstance(parts, tuple)
                return parts[index]
            case ir.App(closure, args):
                self._spend(closure, *args)
            case ir.Pap(_, args):
                self._spend(*args)
            case ir.Call(_, ()) if type_ in ir.BOXED_TYPES:
                return PLAIN
            case ir.Call() if expr.args:
                return self._call(expr, type_)
        return fresh(state, type_)

    @cached_property
    def _earlier_slots(self) -> dict[tuple[str, str], int]:
        """The open stack objects by site. One block never repeats a site, so its own need not be added."""
        return {value.site: number for number, value in enumerate(self.state.values) if value.kind is Regime.STACK}

    def _construct(self, var: str, ctor: ir.Ctor) -> int:
        value = Value(Regime.COUNTED, credits=1)
        if ctor.place == "manual":
            value = Value(Regime.MANUAL)
        elif ctor.place == "stack":
            value = Value(Regime.STACK, credits=1, site=(var, ctor.shape.name))
            if self.state.values[self._earlier_slots.get(value.site, PLAIN)].kind is Regime.STACK:
                raise Violation(f"{var} is made again before its endstack, and has only one slot")
        number = self.state.add(value)
        for index, arg in enumerate(ctor.args):
            self.state.store(number, index, self._numbers(arg)[0])
        self.state.update(number, unique=True, known=ctor.shape.tag)
        return number

    def _call(self, call: ir.Call, type_: ir.Type) -> Binding:
        state, callee = self.state, signature(self.program, call.name)
        if not isinstance(callee, ir.Def | ir.Extern):
            # Lean's own trace does not say what library code borrows, so these go unchecked from here on.
            for number in self._numbers(*call.args):
                state.use(number)
                state.make_plain(number)
            return fresh(state, type_)
        pairs = list(zip(call.args, callee.params, strict=True))
        for arg, param in pairs:
            self.pass_as(arg, param)
        self._spend(*(arg for arg, param in pairs if not param.borrowed))
        for number in self._numbers(*(arg for arg, param in pairs if param.borrowed)):
            state.publish(number)
            state.use(number)
        if isinstance(callee, ir.Extern) and (row := PRIMITIVES.get(call.name)) and row.lender is not None:
            (lender,) = self._numbers(call.args[row.lender])
            borrowed = state.values[lender].borrowed or state.is_plain(lender)
            if type_ in ir.REFERENCE_TYPES:
                return state.add(Value(Regime.COUNTED, borrowed=borrowed, holders=frozenset({(lender, DEEP)})))
        return fresh(state, type_)

    def _test(self, var: str) -> int:
        state, number = self.state, self._read(var)
        if state.is_plain(number) or state.values[number].kind is Regime.MANUAL:
            return state.add(Value(Regime.FLAG, known=1))
        if not state.acquire(number):
            raise Violation(f"isShared needs a reference to {var}, and none is held")
        value, held = state.values[number], (state.supported(parent) for parent, _ in state.holders(number))
        if value.credits > 1 or value.borrowed or any(held):
            return state.add(Value(Regime.FLAG, known=1))  # Lean relies on this: its unique arm may be unsound.
        state.tests[number] = state.add(Value(Regime.FLAG))
        return state.tests[number]

    def _delete(self, var: str) -> None:
        state, number = self.state, self._unique(var)
        if state.values[number].kind is Regime.MANUAL:
            raise Violation(f"{var} is manual; use free")
        for index, _ in state.values[number].fields:
            state.take(number, index)
        state.update(number, fields=())
        state.spend(number)

    def _free(self, var: str) -> None:
        state, (number,) = self.state, self._numbers(var)
        value = state.values[number]
        if value.kind is Regime.COUNTED and not value.unique:
            state.spend(number)  # It came from another function, which may have made it manual.
        elif value.kind is Regime.MANUAL:
            state.publish(number)
            state.update(number, kind=Regime.COUNTED)
        else:
            raise Violation(f"{var} is {'freed twice' if value.kind is Regime.ENDED else 'not a manual object'}")
        self._end(var, number, "free")

    def _end(self, var: str, number: int, word: str) -> None:
        self._require_dead(var, number, word)
        self.state.end(number)

    def _require_dead(self, var: str, number: int, word: str) -> None:
        if self.state.supported(number):
            raise Violation(f"something still refers to {var} at its {word}")

    def _stack_object(self, var: str) -> int:
        (number,) = self._numbers(var)
        if self.state.values[number].kind is not Regime.STACK:
            raise Violation(f"{var} is not a stack object of this frame, or has had its endstack")
        return number

    def _unique(self, var: str) -> int:
        if not self.state.values[number := self._read(var)].unique:
            raise Violation(f"{var} is changed when it may be shared; it must be fresh, or tested by isShared")
        return number

    def _read(self, var: str) -> int:
        (number,) = self._numbers(var)
        self.state.use(number)
        return number

    def _spend(self, *names: str) -> None:
        for number in self._numbers(*names):
            self.state.spend(number)

    def _numbers(self, *names: str) -> list[int]:
        return [number for name in names for number in flatten(self.binding(name))]
