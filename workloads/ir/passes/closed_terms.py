"""Lean's closed-term extraction, which prepares the way for `ground`.

Lean runs it before counts and boxes exist. Here it runs after, so it also lifts boxed constants, and must
leave alone an object that the program writes to.
"""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.flow import Node
from dropbench.workloads.ir.passes.analysis.calls import is_immediate, lender, recursive_groups
from dropbench.workloads.ir.passes.analysis.names import Names, renamed
from dropbench.workloads.ir.passes.analysis.writes import Writes
from dropbench.workloads.ir.passes.ground import NEW_ARRAY
from dropbench.workloads.ir.passes.rewrite import Patch, Rewritten, applied, patches
from dropbench.workloads.ir.primitives import signature

_ALREADY_LIFTED = re.compile(r"\._(closed|boxed_const)_\d+$")
_NEVER_LIFTED = re.compile(r"(^|\.)(panic|outOfBounds|dbg[A-Z]|sorryAx)")  # Lean's `never_extract`.
_BLIND = "the program stores scalars into objects that may be shared"


def closed_terms(program: ir.Program) -> Rewritten:
    """Lift each expression that depends on no parameter into a constant, one object to a constant.

    Safe: calls are pure, nothing writes to a lifted object, and the constant is made on first use, so a
    term that is never reached is still never evaluated. Counting a constant does nothing.
    """
    functions = {patch: Writes(patch.nest) for patch in patches(program)}
    constants = _Constants(program, mutable=any(writes.blind for writes in functions.values()))
    for patch, writes in functions.items():
        if not patch.nest.function.imported and not _ALREADY_LIFTED.search(patch.nest.function.name):
            _Extraction(patch, constants, writes).run()
    outcome = applied(program, functions)
    decls = [each for decl in outcome.program.decls for each in (*constants.made_for[decl.name], decl)]
    return replace(outcome, program=replace(program, decls=tuple(decls)))


class _Constants:
    """The new declarations. Equal terms share one. In a `mutable` program, any scalar area may change."""

    def __init__(self, program: ir.Program, *, mutable: bool) -> None:
        self.program, self.groups, self.mutable = program, recursive_groups(program), mutable
        self.made_for: dict[str, list[ir.Def]] = defaultdict(list)
        self._names = Names(program.by_name)
        self._known: dict[tuple[ir.Type, ir.Block], str] = {}

    def declare(self, owner: str, result: ir.Let, body: ir.Block) -> str:
        if (result.type, body) not in self._known:
            name = self._known[result.type, body] = self._names.fresh(f"{owner}._closed_")
            self.made_for[owner].append(ir.Def(name, (), result.type, body, line=result.line))
        return self._known[result.type, body]


class _Extraction:
    """Finds one function's closed values, in order."""

    def __init__(self, patch: Patch, constants: _Constants, writes: Writes) -> None:
        self._patch, self._nest, self._constants, self._writes = patch, patch.nest, constants, writes
        self._closed: dict[str, ir.Let] = {}  # Cheap to repeat: literals, and reads of constants.
        self._unfinished: dict[str, int] = {}  # Array literals, with the number of pushes still to come.
        self._absorbed: Counter[str] = Counter()  # Uses that moved into a constant.
        self._users: dict[str, list[ir.Statement | ir.Terminator]] = defaultdict(list)
        self._counting: dict[str, list[ir.Statement]] = defaultdict(list)
        self._position = {var: index for index, var in enumerate(self._nest.lets)}
        for each in self._nest.instructions():
            if isinstance(each, ir.Inc | ir.Dec | ir.DecNz):
                self._counting[each.var].append(each)
            else:
                for var in walk.operands(each):
                    self._users[var].append(each)

    def run(self) -> None:
        for node in self._nest.order:
            for index, statement in enumerate(node.block.statements):
                if isinstance(statement, ir.Let) and statement.var not in self._closed:
                    self._consider(statement, node, index)
        for var, let in reversed(self._nest.lets.items()):  # Delete what only the lifted terms needed.
            if 0 < self._absorbed[var] == len(self._users[var]):
                for statement in (let, *self._counting[var]):
                    self._patch.replace(statement)
                if self._is_cheap(let):
                    self._absorbed.update(walk.operands(let))

    def _consider(self, let: ir.Let, node: Node, index: int) -> None:
        room = self._room(let)
        operands = walk.operands(let)[0 if room is None or self._starts_array(let) else 1 :]
        if isinstance(let.type, ir.Struct) or not all(var in self._closed for var in operands):
            return
        if self._is_cheap(let):
            self._closed[let.var] = let
        elif room is not None and self._continues(let, room):
            self._unfinished[let.var] = room
        elif room:
            self._patch.note(let, False, "it has spare capacity, and would only be copied to be filled")
        else:
            stores = self._initialisers(let, node, index)
            if obstacle := self._obstacle(let, len(stores)):
                self._patch.note(let, False, obstacle)
            else:
                self._lift(let, stores)

    def _is_cheap(self, let: ir.Let) -> bool:
        """A boxed u32 is tagged here, but an object on a 32-bit machine, so Lean gives it a constant."""
        boxed_u32 = isinstance(let.expr, ir.Box) and self._nest.types[let.expr.var] == "u32"
        return is_immediate(let, self._nest.types) and not boxed_u32

    def _starts_array(self, let: ir.Let) -> bool:
        return isinstance(let.expr, ir.Call) and let.expr.name in NEW_ARRAY

    def _room(self, let: ir.Let) -> int | None:
        """The spare capacity of the array literal of which `let` is a step, if it is one."""
        match let.expr:
            case ir.Call(name, (ir.ERASED, size)) if name in NEW_ARRAY and size in self._closed:
                capacity = self._closed[size].expr
                return capacity.value if isinstance(capacity, ir.Num) else None
            case ir.Call("Array.push", (ir.ERASED, array, _)) if array in self._unfinished:
                return self._unfinished[array] - 1
            case ir.Call("ByteArray.mk", (array,)) if array in self._unfinished:
                return 0
        return None

    def _continues(self, let: ir.Let, room: int) -> bool:
        """Whether the array's only use is the literal's next step."""
        match self._users[let.var]:
            case [ir.Let(_, _, ir.Call("Array.push", (_, let.var, _)))]:
                return room > 0
            case [ir.Let(_, _, ir.Call("ByteArray.mk"))]:
                return room == 0
        return False

    def _initialisers(self, let: ir.Let, node: Node, index: int) -> list[ir.USet | ir.SSet]:
        """The stores of closed values that directly follow a constructor. Literals may lie among them."""
        stores: list[ir.USet | ir.SSet] = []
        statements = node.block.statements
        for position in range(index + 1, len(statements) if isinstance(let.expr, ir.Ctor) else 0):
            match statements[position]:
                case ir.Let(var, _, ir.Num()) as literal if self._is_cheap(literal):
                    self._closed[var] = literal
                case ir.USet(let.var) | ir.SSet(let.var) as store if store.value in self._closed:
                    stores.append(store)
                case _:
                    break
        return stores

    def _obstacle(self, let: ir.Let, initialisers: int) -> str:
        groups = self._constants.groups
        match let.expr:
            case ir.Ctor(place=place) if place != "heap":
                return f"it is a {place} object"
            case ir.App() | ir.IsShared():
                return "its result may differ from one evaluation to the next"
            case ir.Call(name) | ir.Pap(name) if groups[name] == groups[self._nest.function.name]:
                return f"{name} is in this function's own recursive group"
            case ir.Call(name) | ir.Pap(name) if signature(self._constants.program, name) is None:
                return f"{name} is not declared"
            case ir.Call(name) if _has_effects(signature(self._constants.program, name)):
                return f"{name} has effects"
            case ir.Call() | ir.SProj() | ir.UProj() if self._constants.mutable:
                return _BLIND
            case ir.Ctor(shape) if shape.area_bytes and self._constants.mutable:
                return _BLIND
        return "the program writes to it" if self._writes.count(let.var) > initialisers else ""

    def _lift(self, let: ir.Let, stores: list[ir.USet | ir.SSet]) -> None:
        steps: list[ir.Statement] = [let, *stores]
        needed: dict[str, ir.Let] = {}
        moved = list(steps)  # What leaves the function, as opposed to being copied.
        for step in moved:
            for var in walk.operands(step):
                self._absorbed[var] += var != let.var
                if var in self._unfinished:
                    moved.append(self._nest.lets[var])
        pending = list(steps)
        while pending:
            for var in walk.operands(pending.pop()):
                if var != let.var and var not in needed:
                    needed[var] = self._closed.get(var) or self._nest.lets[var]
                    pending.append(needed[var])
        steps = [*sorted(needed.values(), key=lambda each: self._position[each.var]), *steps]
        if isinstance(let.expr, ir.Proj) or lender(let.expr):
            steps.append(ir.Inc(let.var))
        name = self._constants.declare(self._nest.function.name, let, _numbered(steps, let.var))
        self._closed[let.var] = replace(let, expr=ir.Call(name))
        self._patch.replace(let, self._closed[let.var])
        for statement in (*stores, *self._counting[let.var]):
            self._patch.replace(statement)
        self._users[let.var] = [user for user in self._users[let.var] if not any(user is s for s in stores)]
        self._patch.note(let, True, f"it depends on no parameter, and is now {name}")


def _has_effects(callee: ir.Decl | None) -> bool:
    if not isinstance(callee, ir.Def | ir.Extern):
        return False
    return bool(_NEVER_LIFTED.search(callee.name)) or any(param.type == "void" for param in callee.params)


def _numbered(steps: list[ir.Statement], result: str) -> ir.Block:
    """A body whose variables are numbered in order, so that equal terms have equal bodies."""
    names: dict[str, str] = {}
    body: list[ir.Statement] = []
    for step in steps:
        body.append(renamed(step, names))
        if isinstance(let := body[-1], ir.Let):
            names[let.var] = f"x_{len(names) + 1}"
            body[-1] = replace(let, var=names[let.var])
    return ir.Block(tuple(body), ir.Ret(names[result]))
