"""What the verifier remembers at a join point, which is what keeps it from following every path.

`trim` forgets all that the rest of the function cannot see, so that most paths arrive in equal states.
`merge` finds one state that covers two, for when many differ in ways that cannot matter.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

from dropbench.workloads.ir.verify.ownership import DEEP, PLAIN, Binding, Ledger, Regime, Value, flatten

Pair = tuple[int, int]


def key(state: Ledger) -> Hashable:
    """Equal for equal trimmed states of one join point."""
    return tuple(state.variables.values()), tuple(state.values), tuple(sorted(state.tests.items()))


def trim(state: Ledger, variables: dict[str, Binding]) -> Ledger:
    """`state` as seen through `variables` alone, with its values renumbered in a fixed order."""
    roots = [number for binding in variables.values() for number in flatten(binding)]
    state.abandon_manual_objects(kept=set(roots))
    numbers = {PLAIN: PLAIN}
    for number in roots + _hidden(state, roots):
        if state.values[number].kind is not Regime.PLAIN:
            numbers.setdefault(number, len(numbers))
    for number in range(len(state.values)):
        if number not in numbers:
            state.check_settled(number)

    def renumber(number: int) -> int:
        return numbers.get(number, PLAIN)

    def trimmed(number: int) -> Value:
        value = state.values[number]
        fields = ((i, renumber(child)) for i, child in value.fields if child in numbers or state.is_plain(child))
        holders = frozenset((numbers[parent], i) for parent, i in _kept_holders(state, number, numbers))
        return value._replace(fields=tuple(fields), holders=holders, changed=False)

    return Ledger(
        {name: _map(renumber, binding) for name, binding in variables.items()},
        [trimmed(number) for number in numbers],
        {numbers[tested]: numbers[flag] for tested, flag in state.tests.items() if {tested, flag} <= numbers.keys()},
    )


def _hidden(state: Ledger, roots: list[int]) -> list[int]:
    """Values that have no variable but still matter: fields with a debt either way, and the way to them."""
    parents: dict[int, int | None] = dict.fromkeys(roots)
    order = list(parents)
    wanted: set[int] = set()
    for number in order:
        for index, child in state.values[number].fields:
            value = state.values[child]
            if child not in parents:
                parents[child] = number
                order.append(child)
            taken = state.values[number].unique and (number, index) not in value.holders
            if taken or value.credits or value.kind in (Regime.STACK, Regime.MANUAL):
                step: int | None = child
                while step is not None and step not in wanted:
                    wanted.add(step)
                    step = parents[step]
    return [number for number in order if number in wanted]


def _kept_holders(state: Ledger, number: int, kept: dict[int, int]) -> set[Pair]:
    """A value's holders, where one that is forgotten gives way to its own."""
    edges = {edge for edge in state.holders(number) if edge[0] in kept}
    pending, seen = [parent for parent, _ in state.holders(number) if parent not in kept], set()
    while pending:
        if (parent := pending.pop()) in kept:
            edges.add((parent, DEEP))
        elif parent not in seen and state.values[parent].kind is not Regime.ENDED:
            seen.add(parent)
            pending += (above for above, _ in state.holders(parent))
    return edges


def _map(function: Callable[[int], int], binding: Binding) -> Binding:
    return function(binding) if isinstance(binding, int) else tuple(_map(function, part) for part in binding)


def merge(left: Ledger, right: Ledger) -> Ledger | None:
    """One state that claims nothing false of either, or None if they owe different things.

    Each of its values stands for a pair, one from each side. A plain value fits any claim, since counting
    it does nothing. That is what lets a path with `none` share a state with a path with `some`.
    """
    sides = left, right
    pairs = {(PLAIN, PLAIN): PLAIN}
    order: list[Pair] = []

    def number(pair: Pair) -> int:
        if pair not in pairs:
            pairs[pair] = len(pairs)
            order.append(pair)
        return pairs[pair]

    variables = {}
    for name, binding in left.variables.items():
        others = flatten(right.variables[name])
        variables[name] = _map(lambda one, others=others: number((one, next(others))), binding)  # type: ignore[misc]
    fields = {}
    for pair in order:
        loaded = [dict(side.values[n].fields) for side, n in zip(sides, pair, strict=True)]
        indices = set.intersection(*(set(known) for known, n in zip(loaded, pair, strict=True) if n != PLAIN))
        fields[pair] = [(i, (loaded[0].get(i, PLAIN), loaded[1].get(i, PLAIN))) for i in sorted(indices)]
        for _, child in fields[pair]:
            number(child)

    if (credits := _share_credits(sides, order)) is None:
        return None
    uses = Counter((side, n) for pair in order for side, n in enumerate(pair))
    merged = Ledger(variables)
    for pair in order:
        real = [side.values[n] for side, n in zip(sides, pair, strict=True) if n != PLAIN]
        exact = PLAIN not in pair and uses[0, pair[0]] == uses[1, pair[1]] == 1
        if (value := _merge_values(real, exact)) is None:
            return None
        merged.add(value._replace(credits=credits[pair], fields=tuple((i, pairs[c]) for i, c in fields[pair])))
        if exact and (flags := (left.tests.get(pair[0], -1), right.tests.get(pair[1], -1))) in pairs:
            merged.tests[pairs[pair]] = pairs[flags]
    for pair in order:
        edges = [(pair, index, child) for index, child in fields[pair]]
        edges += [(above, DEEP, pair) for above in _deep_holders(sides, pair) if above in pairs]
        for parent, index, child in edges:
            held = [(parent[i], index) in sides[i].values[child[i]].holders for i in (0, 1) if child[i] != PLAIN]
            if held and all(held):
                merged.update(pairs[child], holders=merged.values[pairs[child]].holders | {(pairs[parent], index)})
    return merged if _loses_nothing(sides, merged, pairs) else None


def _deep_holders(sides: tuple[Ledger, Ledger], pair: Pair) -> list[Pair]:
    deep = [[parent for parent, i in side.values[n].holders if i == DEEP] for side, n in zip(sides, pair, strict=True)]
    return [(one, other) for one in deep[0] for other in deep[1]]


def _merge_values(real: list[Value], exact: bool) -> Value | None:
    """`exact` means that neither value is plain, or has an alias that the other lacks."""
    first, last = real[0], real[-1]
    known = first.known if len(real) == 2 and first.known == last.known else None
    kinds = {first.kind, last.kind}
    if kinds <= {Regime.BYTE, Regime.FLAG}:
        # What `isShared` said decides who owns the fields, so it is never forgotten.
        if Regime.FLAG in kinds and first.known != last.known:
            return None
        return Value(Regime.FLAG if Regime.FLAG in kinds else Regime.BYTE, known=known)
    if exact and kinds == {Regime.MANUAL, Regime.ENDED}:
        return Value(Regime.ENDED)
    if kinds != {Regime.COUNTED} and not (exact and len(kinds) == 1 and first.site == last.site):
        return None
    unique = exact and first.unique and last.unique
    return Value(first.kind, borrowed=first.borrowed and last.borrowed, unique=unique, site=first.site)


def _share_credits(sides: tuple[Ledger, Ledger], pairs: list[Pair]) -> dict[Pair, int] | None:
    """Credits for the pairs that add up to each value's own, on both sides."""
    left = {(i, n): value.credits for i, side in enumerate(sides) for n, value in enumerate(side.values)}
    open_pairs = defaultdict(set)
    for pair in pairs:
        for end in enumerate(pair):
            open_pairs[end].add(pair)
    forced = [end for end, members in open_pairs.items() if len(members) == 1 and end[1] != PLAIN]
    shares: dict[Pair, int] = {}

    def settle(pair: Pair, share: int) -> None:
        shares[pair] = share
        for end in enumerate(pair):
            if end[1] != PLAIN:
                left[end] -= share
                open_pairs[end].remove(pair)
                forced.extend([end] * (len(open_pairs[end]) == 1))

    for pair in pairs:
        while forced:
            if open_pairs[end := forced.pop()]:
                settle(next(iter(open_pairs[end])), left[end])
        if pair not in shares:
            settle(pair, min(1, *(left[end] for end in enumerate(pair) if end[1] != PLAIN)))
    return None if any(left.values()) or min(shares.values(), default=0) < 0 else shares


def _loses_nothing(sides: tuple[Ledger, Ledger], merged: Ledger, pairs: dict[Pair, int]) -> bool:
    """Whether `merged` keeps every live value alive, every taken field owed and every stack object open."""
    for pair, number in pairs.items():
        if all(map(Ledger.supported, sides, pair)) and not merged.supported(number):
            return False
        for side, n in zip(sides, pair, strict=True):
            if _taken(merged, number) - {i for i, child in side.values[n].fields if child == PLAIN} != _taken(side, n):
                return False
    return all(
        value.kind is not Regime.STACK or any(pair[i] == n for pair in pairs)
        for i, side in enumerate(sides)
        for n, value in enumerate(side.values)
    )


def _taken(state: Ledger, number: int) -> set[int]:
    value = state.values[number]
    fields = value.fields if value.unique else ()
    return {i for i, child in fields if child != PLAIN and (number, i) not in state.values[child].holders}
