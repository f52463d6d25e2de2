"""A sweep's cells, arranged as curves along one varied key."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dropbench.results.outcomes import Outcome, Outcomes, is_contender
from dropbench.results.records import Plan

CAPACITY = "capacity"

Value = int | float | str


class Curve(NamedTuple):
    """One strategy on one workload, with all keys but the axis held still."""

    workload: str
    strategy: str
    points: dict[Value, Outcome]  # Numbers ascend. Words are in the order given.

    @property
    def first(self) -> Outcome:
        return next(iter(self.points.values()))

    @property
    def has_bounds(self) -> bool:
        """False while too few workers have timed it for any verdict."""
        return any(point.estimate.has_bounds for point in self.points.values())


class Flip(NamedTuple):
    """`winner` is clearly behind `loser` at one value of the axis, and clearly ahead at a later one."""

    workload: str
    winner: str
    loser: str
    before: Value
    after: Value


def axis_of(plan: Plan) -> str | None:
    """Capacity if it varies, or else the varied key with the most values, numbers before words."""
    values: dict[str, set[Value]] = defaultdict(set)
    for case in plan.cases:
        for varied in (case.varied, *(cell.varied for cell in case.cells)):
            for key, value in varied.items():
                values[key].add(value)

    def merit(key: str) -> tuple[bool, bool, int]:
        return key == CAPACITY, not any(isinstance(value, str) for value in values[key]), len(values[key])

    keys = [key for key in values if len(values[key]) > 1]
    return max(keys, key=merit) if plan.kind == "sweep" and keys else None


def curves_of(outcomes: Outcomes, axis: str) -> list[Curve]:
    """A curve for each strategy but the baseline, wherever it or its workload has the key."""
    found: dict[tuple[str, str], dict[Value, Outcome]] = defaultdict(dict)
    for outcome in outcomes.all:
        case, cell = outcome.case, outcome.cell
        value = (case.varied | cell.varied).get(axis)
        if value is not None and cell.role == "candidate":
            workload = _held(case.workload, case.series, case.varied, axis)
            strategy = _held(cell.strategy, cell.series, cell.varied, axis)
            workload += outcome.case_title.removeprefix(case.workload)
            found[workload, strategy + cell.title.removeprefix(cell.strategy)][value] = outcome
    return [Curve(*titles, _ordered(points)) for titles, points in found.items()]


def _held(title: str, series: str, varied: Mapping[str, Value], axis: str) -> str:
    if axis not in varied:
        return title
    return ", ".join([series, *(f"{key}={value}" for key, value in varied.items() if key != axis)])


def _ordered(points: dict[Value, Outcome]) -> dict[Value, Outcome]:
    return points if any(isinstance(value, str) for value in points) else dict(sorted(points.items()))


def flips(curves: list[Curve], noise_band: float) -> Iterator[Flip]:
    """Where a contender changes places with the baseline, and then where two contenders do."""
    contenders = [curve for curve in curves if is_contender(curve.first.cell)]
    for curve in contenders:
        ahead = {
            value: point.verdict == "faster"
            for value, point in curve.points.items()
            if point.verdict in ("faster", "slower")
        }
        yield from _turns(curve, curve.first.case.cells[0].title, ahead)
    for one, other in itertools.combinations(contenders, 2):
        if one.workload != other.workload:
            continue
        ahead = {}
        for value in filter(other.points.__contains__, one.points):
            own, rival = one.points[value].estimate, other.points[value].estimate
            if own.high * (1 + noise_band) < rival.low or rival.high * (1 + noise_band) < own.low:
                ahead[value] = own.ratio < rival.ratio
        yield from _turns(one, other.strategy, ahead)


def _turns(curve: Curve, rival: str, ahead: dict[Value, bool]) -> Iterator[Flip]:
    for before, after in itertools.pairwise(ahead):
        if ahead[before] != ahead[after]:
            winner, loser = (curve.strategy, rival) if ahead[after] else (rival, curve.strategy)
            yield Flip(curve.workload, winner, loser, before, after)
