"""A history as timelines: one for each strategy on each case."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

from dropbench.results.difference import field_difference, without_compilers
from dropbench.results.history.folder import History
from dropbench.results.history.night import FAILED, STEPS, Night, NightCase, NightCell
from dropbench.results.outcomes import SAME_CODE, case_titles_of
from dropbench.results.records import OK
from dropbench.results.statistics import NO_ESTIMATE, Estimate, interval

END_NIGHTS = 5  # A stretch of format 1 starts and ends at the median of so many nights.


class Point(NamedTuple):
    number: int  # Of its night in the history.
    night: Night
    case: NightCase
    cell: NightCell
    verdict: str
    estimate: Estimate  # Its time over the reference's, as on that night's own page.
    level: Estimate  # Its time over the first night's, through the steps between.
    standing: float  # The level of the reference that stands after this night.
    breaks: str | None  # What has changed for both sides alike since the night before.


class Change(NamedTuple):
    """A confirmed step. It came about after `reference`, and most likely after `before`."""

    title: str
    estimate: Estimate
    reference: Point
    before: Point
    point: Point
    is_latest: bool  # No step has followed it.


@dataclass(frozen=True)
class Timeline:
    workload: str  # With its allocator and measure, where those tell timelines apart.
    strategy: str
    points: list[Point]

    @property
    def title(self) -> str:
        return f"{self.strategy} on {self.workload}"

    @cached_property
    def changes(self) -> list[Change]:
        """A night that is damaged or deleted may have been the reference, and then the night before stands in."""
        by_run = {point.night.run: point for point in self.points}
        steps = [index for index, point in enumerate(self.points) if point.verdict in STEPS]
        changes = []
        for index in steps:
            before, point = self.points[max(0, index - 1)], self.points[index]
            reference = by_run.get(before.cell.reference.run if before.cell.reference else "", before)
            changes.append(Change(self.title, point.estimate, reference, before, point, index == steps[-1]))
        return changes

    @property
    def drift(self) -> float:
        """The time of the present reference, over the first night's."""
        return self.points[-1].standing

    @property
    def has_drifted(self) -> bool:
        return abs(math.log(self.drift)) > math.log1p(self.points[-1].case.noise_band)


_Row = tuple[int, Night, NightCase, NightCell]


def timelines(history: History) -> list[Timeline]:
    found: dict[tuple[str, str, str], dict[str, list[_Row]]] = defaultdict(lambda: defaultdict(list))
    for number, night in enumerate(history.nights):
        for case in night.cases:
            for cell in case.cells:
                found[case.workload, case.allocator, case.measure][cell.strategy].append((number, night, case, cell))
    return [
        Timeline(title, strategy, list(_points(rows)))
        for title, own in zip(case_titles_of(list(found)), found.values(), strict=True)
        for strategy, rows in own.items()
    ]


def _points(rows: list[_Row]) -> Iterator[Point]:
    standing, stretches = 1.0, _Stretches(rows)
    for before, (number, night, case, cell) in zip([rows[0], *rows], rows, strict=False):
        found = level = NO_ESTIMATE
        if night.format == 1 and cell.ratio:
            level, standing = stretches.place(case, cell.ratio, cell.error, standing)
        elif cell.status == OK and night.format > 1:
            found = Estimate(cell.ratio or math.nan, cell.low or math.nan, cell.high or math.nan)
            is_measured = cell.ratio and cell.verdict != SAME_CODE
            level = Estimate(*(standing * each for each in (found if is_measured else (1, 1, 1))))
            standing = level.ratio if cell.verdict in STEPS else standing
        verdict = cell.verdict if cell.status == OK else FAILED
        yield Point(number, night, case, cell, verdict, found, level, standing, _break(*before[1:3], night, case))


def _break(old_night: Night, old: NightCase, night: Night, new: NightCase) -> str | None:
    if night.format == 1:
        return field_difference(old.conditions, new.conditions)
    if old_night.format == 1:
        return "earlier nights were timed beside a fixed loop, and from here on they are timed beside a reference"
    return field_difference(without_compilers(old.conditions), without_compilers(new.conditions))


class _Stretches:
    """Nights of format 1 hold ratios to a fixed loop, which agree only within a stretch of equal conditions."""

    def __init__(self, rows: list[_Row]) -> None:
        self._all: dict[frozenset[tuple[str, str]], list[float]] = defaultdict(list)
        self._seen: dict[frozenset[tuple[str, str]], list[float]] = defaultdict(list)
        self._starts: dict[frozenset[tuple[str, str]], float] = {}
        for _, night, case, cell in rows:
            if night.format == 1 and cell.ratio:
                self._all[frozenset(case.conditions.items())].append(cell.ratio)

    def place(self, case: NightCase, ratio: float, error: float | None, standing: float) -> tuple[Estimate, float]:
        """The next night's level, with two standard errors either side, and the level at which its stretch stands."""
        conditions = frozenset(case.conditions.items())
        start, seen = self._starts.setdefault(conditions, standing), self._seen[conditions]
        scale = start / median(self._all[conditions][:END_NIGHTS])
        seen.append(ratio)
        level = interval(math.log(scale * ratio), math.nan if error is None else 2 * error)
        return level, scale * median(seen[-END_NIGHTS:]) if len(seen) > END_NIGHTS else start
