"""What keeps each value alive, as far as one forward walk over a function can prove.

A *credit* is a reference that the function holds and must still give up. An `inc`, an allocation or an owned
parameter gains one. A `dec`, a return, or passing the value to a new owner spends one. A value is *supported*,
and so certainly alive, while it has a credit or is a field of a supported value.

The verifier follows every path, and is exact. This walk keeps only a lower bound, the least where paths meet,
so it visits each block once. Every instruction advances a clock, by which credits and events are dated.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir import walk
from dropbench.workloads.ir.flow import Instruction, Node
from dropbench.workloads.ir.passes.analysis.calls import is_immediate, lender
from dropbench.workloads.ir.passes.analysis.nest import Nest
from dropbench.workloads.ir.primitives import signature

MAX_ANCESTORS = 16  # How far up a chain of fields to look for an owner.
MAX_COUNT = 64  # How much of an `inc[n]` to track.

Field = tuple[str, int | str]  # A parent, and an index into it.


@dataclass(frozen=True)
class Release:
    """A decrement that gives back what `inc` took.

    A *trace* is a path that takes no cold arm, and the cold arms beside it are its *exits*.
    """

    inc: ir.Inc
    dec: ir.Dec | ir.DecNz
    held: bool  # Does something else keep the value alive after the decrement?
    on_trace: bool  # Are both on one trace?
    exits: tuple[Node, ...]  # Those between the two.
    obstacle: str  # Why the pair cannot be removed from its trace, or empty if it can.


@dataclass(frozen=True, eq=False)
class _Credit:
    """A value's latest credit. Credits form a stack, so a decrement is paired with the latest increment."""

    below: _Credit | None
    height: int  # How many credits the value has, this one included.
    since: int  # The value has had at least one credit ever since this time.
    time: int  # When this one was gained.
    origin: tuple[ir.Inc, Node] | None  # The increment that gained it, if one did.


@dataclass
class _State:
    credits: dict[str, _Credit] = field(default_factory=dict)
    fields: dict[Field, str] = field(default_factory=dict)  # The value in each field that was read and not written.
    observed: dict[str, int] = field(default_factory=dict)  # When each value was last updated or tested by isShared.
    joined: int = 0  # When paths last met. An increment from before then is not paired.

    def copy(self) -> _State:
        return _State(dict(self.credits), dict(self.fields), dict(self.observed), self.joined)

    def meet(self, other: _State) -> None:
        """Keep only what is true of both. Most paths agree, which is quick to see."""
        if self.fields != other.fields:
            self.fields = dict(self.fields.items() & other.fields.items())
        if self.credits != other.credits:
            for value, _ in self.credits.items() - other.credits.items():
                if other.height(value) < self.height(value):
                    del self.credits[value]
                    if value in other.credits:
                        self.credits[value] = other.credits[value]

    def height(self, value: str) -> int:
        return self.credits[value].height if value in self.credits else 0


def count_credits(nest: Nest, program: ir.Program) -> Credits:
    """Walk the function up to three times, since a loop's head is met before its back edges are.

    The first walk assumes that each round of a loop ends with all the credits that it began with. If some were
    lost, the second enters the loop without those. If more are lost then, the third enters loops with none.
    """
    credits = Credits(nest, program, {})
    if credits.lost:
        credits = Credits(nest, program, credits.lost)
    return Credits(nest, program, None) if credits.lost else credits


class Credits:
    """One walk. `doubted` names the values whose credits are not carried into each loop; None means all values.

    `releases` pairs decrements with increments. `unsupported` gives, by an instruction's `id`, the values that it
    uses while they are not known to be supported.
    """

    def __init__(self, nest: Nest, program: ir.Program, doubted: dict[Node, set[str]] | None) -> None:
        self.releases: list[Release] = []
        self.unsupported: dict[int, list[str]] = defaultdict(list)
        # Values that were spent while they had no credit. In-place reuse does that: it takes over the reference
        # in a unique parent's field, and repairs the parent later.
        self.overdrawn: set[str] = set()
        self.lost: dict[Node, set[str]] = defaultdict(set)  # By loop, the values whose support a round used up.
        self._nest, self._program, self._doubted, self._time = nest, program, doubted, 0
        self._same: dict[str, str] = {}  # For a second load of an unchanged field, the value of the first.
        self._source: dict[str, Field] = {}  # The field from which each value was loaded.
        self._uncounted = {ir.ERASED, *nest.scalars}  # Tagged values and constants join as they are met.
        self._manual: set[str] = set()
        self._permanent: set[str] = set()  # Borrowed parameters, and whatever is in them or in a constant.
        self._assumed: dict[Node, _State] = {}  # The state in which each loop was entered.
        self._fields_before_pruning = 0  # It doubles at each pruning, which keeps the walk linear.
        self._state = _State()
        self._arrivals: dict[Node, list[_State]] = defaultdict(list, {nest.order[0]: [self._state]})
        for param in nest.function.params:
            for value in self._values(param.name):
                if param.borrowed:
                    self._permanent.add(value)
                else:
                    self._gain(value)
        for node in nest.order:
            self._enter(node)
            for instruction in node.instructions:
                self._time += 1
                self._step(node, instruction)

    def is_mortal(self, value: str) -> bool:
        """Whether the value may be an object that a release could free."""
        return value not in self._uncounted and value not in self._permanent

    def _values(self, *variables: str) -> list[str]:
        values = (self._same.get(value, value) for var in variables for value in self._nest.values[var])
        return [value for value in values if value not in self._uncounted]

    def _counted(self, *variables: str) -> list[str]:
        return [value for value in self._values(*variables) if value not in self._manual]

    def _gain(self, value: str, origin: tuple[ir.Inc, Node] | None = None) -> None:
        below = self._state.credits.get(value)
        height, since = (below.height + 1, below.since) if below else (1, self._time)
        self._state.credits[value] = _Credit(below, height, since, self._time, origin)

    def _take(self, value: str) -> _Credit | None:
        credit = self._state.credits.pop(value, None)
        if credit and credit.below:
            self._state.credits[value] = credit.below
        return credit

    def _spend(self, *variables: str) -> None:
        for value in self._counted(*variables):
            if not self._take(value):
                self.overdrawn.add(value)
                self._state = _State()  # The reference was some other value's. Not knowing whose, trust none.

    def _supported(self, value: str, since: int) -> bool:
        """Whether something has kept the value alive without a break from `since` until now."""
        for _ in range(MAX_ANCESTORS):
            credit = self._state.credits.get(value)
            if not self.is_mortal(value) or (credit and credit.since <= since):
                return True
            source = self._source.get(value)
            if not source or self._state.fields.get(source) != value:
                break
            value = source[0]
        return False

    def _use(self, instruction: Instruction, *variables: str) -> None:
        for value in self._values(*variables):
            if not self._supported(value, self._time):
                self.unsupported[id(instruction)].append(value)

    def _forget_fields(self, index: int | None = None) -> None:
        """Drop the loads of a field that is being overwritten, and those of dead objects."""
        self._state.fields = {
            source: value
            for source, value in self._state.fields.items()
            if source[1] != index and self._supported(source[0], self._time)
        }

    def _enter(self, node: Node) -> None:
        first, *others = self._arrivals.pop(node, [_State()])
        if not isinstance(node.opener, ir.Join):
            self._state = first
            return
        self._state = state = _State() if node.loop and self._doubted is None else first
        state.observed, state.joined = {}, self._time
        for other in others:
            state.meet(other)
        if doubted := self._doubted and self._doubted.get(node):
            state.credits = {value: top for value, top in state.credits.items() if value not in doubted}
            state.fields = {source: value for source, value in state.fields.items() if value not in doubted}
        if node.loop or len(state.fields) > self._fields_before_pruning:
            self._forget_fields()
            self._fields_before_pruning = 2 * len(state.fields)
        if node.loop:
            self._assumed[node] = self._state.copy()

    def _jump(self, jump: ir.Jmp, target: Node) -> None:
        moves = [(self._same.get(old, old), new) for old, new in self._nest.passed(jump) if old != new]
        arrived = [new for old, new in moves if old in self._uncounted or self._take(old)]
        for _, merge in moves:  # Round a loop, the parameter gets a new value, and loses the old credits.
            self._state.credits.pop(merge, None)
        for merge in set(arrived) - self._uncounted:
            self._gain(merge)
        if (assumed := self._assumed.get(target)) is None:
            self._arrivals[target].append(self._state)
            return
        lost = {value for value in assumed.credits if self._state.height(value) < assumed.height(value)}
        if lost := lost | {value for _, value in assumed.fields.items() - self._state.fields.items()}:
            self.lost[target] |= lost

    def _step(self, node: Node, instruction: Instruction) -> None:
        match instruction:
            case ir.Let(_, _, ir.Pack() | ir.Unpack()):
                pass
            case ir.Let(_, _, ir.Proj(index, parent)):
                self._load(instruction, parent, index)
            case ir.Let(var, _, expr) if array := lender(expr):
                self._load(instruction, array, var)
            case ir.Let():
                self._bind(instruction)
            case ir.Inc(var, count):
                self._use(instruction, var)
                for value in self._counted(var) * min(count, MAX_COUNT):
                    self._gain(value, (instruction, node) if self._is_word(var) else None)
            case ir.Dec() | ir.DecNz():
                self._release(node, instruction)
            case ir.Del(var) | ir.Deinit(_, var) | ir.Ret(var):
                self._spend(var)
            case ir.Set(var, index, value):
                self._observe(instruction, var)
                self._spend(value)
                self._forget_fields(index)
            case ir.USet(var) | ir.SSet(var) | ir.SetTag(var):
                self._observe(instruction, var)
            case ir.Free(var):
                self._spend(var)
                self._state = _State() if self.overdrawn else replace(self._state, fields={})
            case ir.Case(var):
                self._use(instruction, var)
                self._arrivals.update({arm: [self._state.copy()] for arm in node.successors})
            case ir.Jmp():
                self._jump(instruction, node.successors[0])

    def _is_word(self, var: str) -> bool:
        return isinstance(self._nest.types[var], str)

    def _observe(self, instruction: Instruction, var: str) -> None:
        self._use(instruction, var)
        for value in self._counted(var):
            if value in self._state.credits:
                self._state.observed[value] = self._time
            else:
                self._state = _State()  # It may be an alias of any value with a credit, so trust none.

    def _bind(self, let: ir.Let) -> None:
        match let.expr:
            case ir.IsShared(var):
                self._observe(let, var)
            case ir.Ctor() | ir.Pap() | ir.App():
                self._spend(*walk.operands(let))
            case ir.Call(name, args) if isinstance(callee := signature(self._program, name), ir.Def | ir.Extern):
                pairs = list(zip(args, callee.params, strict=True))
                self._spend(*(arg for arg, param in pairs if not param.borrowed))
                self._use(let, *(arg for arg, param in pairs if param.borrowed))
            case ir.Call(_, args) if args:  # Lean's own trace does not say what library code borrows.
                self._state = _State()
                self._use(let, *args)
            case _:
                self._use(let, *walk.operands(let))
        if is_immediate(let, self._nest.types):
            self._uncounted.update(self._nest.values[let.var])
        elif isinstance(let.expr, ir.Ctor) and let.expr.place == "manual":
            self._manual.add(let.var)
        for value in self._counted(let.var):
            self._gain(value)

    def _load(self, let: ir.Let, parent: str, index: int | str) -> None:
        self._use(let, *walk.operands(let))
        holder = next(iter(self._values(parent)), None)
        if holder is None or holder in self._permanent:
            self._permanent.add(let.var)
        if holder is None or let.var in self._uncounted:
            return
        if known := self._state.fields.get((holder, index)):
            self._same[let.var] = known
        else:
            self._source[let.var] = holder, index
            self._state.fields[holder, index] = let.var

    def _release(self, node: Node, dec: ir.Dec | ir.DecNz) -> None:
        value = next(iter(self._values(dec.var)), "") if self._is_word(dec.var) else ""
        credit = self._state.credits.get(value)
        self._spend(dec.var)
        if isinstance(dec, ir.DecNz):
            self._use(dec, dec.var)
        if not credit or not credit.origin or credit.time <= self._state.joined:
            return
        inc, start = credit.origin
        exits, obstacle = _exits(start, node), ""
        if exits is None:
            obstacle = "its increment is on another trace"
        elif self._state.observed.get(value, -1) > credit.time:
            obstacle = "the value is tested for uniqueness, or updated, while the reference is held"
        elif not self._supported(value, credit.time):
            obstacle = "nothing else is known to keep the value alive from increment to decrement"
        held = self._supported(value, self._time)
        self.releases.append(Release(inc, dec, held, exits is not None, exits or (), obstacle))


def _exits(start: Node, end: Node) -> tuple[Node, ...] | None:
    """The cold arms passed on the way from `start` to `end`, or None if that way is not one trace."""
    exits: list[Node] = []
    while end is not start:
        assert end.parent
        if [arm for arm in end.parent.successors if not arm.cold] != [end]:
            return None
        exits += [arm for arm in end.parent.successors if arm.cold]
        end = end.parent
    return tuple(exits)
