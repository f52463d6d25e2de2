"""A history as series: one for each strategy on each case, cut into segments of comparable nights."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dropbench.results.history.changes import Fit, Reading, fit
from dropbench.results.history.folder import History
from dropbench.results.history.night import Night, NightCase, NightCell
from dropbench.results.outcomes import case_titles_of


class Point(NamedTuple):
    number: int  # Of its night in the history.
    night: Night
    case: NightCase
    cell: NightCell


class Change(NamedTuple):
    title: str
    ratio: float  # The time after, over the time before.
    before: Point
    first: Point
    confirmed: Point | None  # None while it is only suspected.
    nights: int  # On which it was seen.
    is_latest: bool  # No step has followed it.

    @property
    def has_lasted(self) -> bool:
        """Later nights may draw a level back to where it was, too gently to make a step."""
        return abs(math.log(self.ratio)) > math.log1p(self.first.night.noise_band) / 2


@dataclass(frozen=True)
class Segment:
    """The nights of a series under one set of conditions. They need not be adjacent: a CPU may return."""

    title: str
    points: list[Point]  # Only those with a ratio and an error.

    @cached_property
    def fit(self) -> Fit:
        return fit([Reading(math.log(p.cell.ratio or 1), p.cell.error or 0, p.night.noise_band) for p in self.points])

    @cached_property
    def levels(self) -> list[float]:
        """The fitted log ratio at each point."""
        starts = [0, *(step.first for step in self.fit.steps), len(self.points)]
        return [level for index, level in enumerate(self.fit.levels) for _ in range(starts[index], starts[index + 1])]

    @cached_property
    def changes(self) -> list[Change]:
        points, (steps, levels, suspected) = self.points, self.fit
        ends = [*(step.first for step in steps), len(points)][1:]
        found = [
            Change(
                self.title,
                math.exp(levels[index + 1] - levels[index]),
                points[step.first - 1],
                points[step.first],
                points[step.confirmed],
                nights=end - step.first - (end == len(points) and suspected is not None),
                is_latest=end == len(points),
            )
            for index, (step, end) in enumerate(zip(steps, ends, strict=True))
        ]
        if suspected:
            found.append(Change(self.title, math.exp(suspected), points[-2], points[-1], None, 1, True))
        return found


@dataclass(frozen=True)
class Series:
    workload: str  # With its allocator and measure, where those tell series apart.
    strategy: str
    points: list[Point]

    @property
    def title(self) -> str:
        return f"{self.strategy} on {self.workload}"

    @cached_property
    def segments(self) -> dict[frozenset[tuple[str, str]], Segment]:
        found = defaultdict(list)
        for point in self.points:
            if point.cell.ratio is not None and point.cell.error is not None:
                found[frozenset(point.case.conditions.items())].append(point)
        return {conditions: Segment(self.title, points) for conditions, points in found.items()}

    @property
    def present(self) -> Segment | None:
        """The segment of its latest night, if that night can be judged."""
        segment = self.segments.get(frozenset(self.points[-1].case.conditions.items()))
        return segment if segment and segment.points[-1] is self.points[-1] else None

    @cached_property
    def changes(self) -> list[Change]:
        return [change for segment in self.segments.values() for change in segment.changes]


def series_of(history: History) -> list[Series]:
    """A series is known by its titles alone, so a change of code, or of what a label stands for, shows as a step."""
    found: dict[tuple[str, str, str], dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for number, night in enumerate(history.nights):
        for case in night.cases:
            for cell in case.cells:
                found[case.workload, case.allocator, case.measure][cell.strategy].append(
                    Point(number, night, case, cell)
                )
    return [
        Series(title, strategy, points)
        for title, own in zip(case_titles_of(list(found)), found.values(), strict=True)
        for strategy, points in own.items()
    ]


def confirms_regression(series: list[Series], night: Night) -> bool:
    """On this very night, and not an earlier one."""
    changes = (change for each in series for change in each.changes)
    return any(change.confirmed and change.confirmed.night is night and change.ratio > 1 for change in changes)
