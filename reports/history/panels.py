"""The panels of a history: one for each strategy on each workload, all over the same nights."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from dropbench.reports import words
from dropbench.reports.document import Chart, Section, plain
from dropbench.reports.history.review import Review, phrase
from dropbench.reports.plots import Look, Nights, looks
from dropbench.results.history.folder import TABLE
from dropbench.results.history.night import FAILED, Night
from dropbench.results.history.timeline import Point, Timeline

MAX_PANELS, MAX_NIGHTS = 60, 366
MAX_GAP_DAYS = 30  # So that one wrong date cannot squash all the other nights together.


def positions(nights: Sequence[Night]) -> list[int]:
    """A night is a step and a missing one is a gap, however many were run on one day."""
    days = (round((new.added - old.added).total_seconds() / 86400) for old, new in pairwise(nights))
    return list(accumulate((min(max(1, gap), MAX_GAP_DAYS) for gap in days), initial=0))


def panel_section(review: Review) -> Section:
    nights = review.history.nights
    shown = nights[-MAX_NIGHTS:]
    xs = dict(enumerate(positions(shown), len(nights) - len(shown)))
    timelines = [each for each in review.timelines if len(each.points) > 1 and each.points[-1].number in xs]
    named = looks(sorted({timeline.strategy for timeline in timelines}))
    is_one_day = len({night.added.date() for night in shown}) == 1
    ticks = {
        float(x): f"{night.added:%H:%M}" if is_one_day else f"{night.added.day} {night.added:%b}"
        for x, night in zip(xs.values(), shown, strict=False)
    }
    charts = [_chart(review, each, xs, ticks, named[each.strategy]) for each in timelines[:MAX_PANELS]]
    how = (
        "Each dot is a night's change in time from the first night's, with its interval. The solid line is the "
        "reference, which moves only at a step. A dashed line marks a break, and a red cross a failure."
    )
    if any(night.format == 1 for night in shown):
        how += " Nights from before there were references were timed beside a fixed loop, and have no verdicts."
    if len(timelines) > MAX_PANELS or len(shown) < len(nights):
        how += f" At most {MAX_PANELS} panels and {MAX_NIGHTS} nights are drawn, with any news first. {TABLE} has all."
    return Section("Night by night", how, charts=charts)


def _chart(review: Review, timeline: Timeline, xs: dict[int, int], ticks: dict[float, str], look: Look) -> Chart:
    points = [point for point in timeline.points if point.number in xs]
    plot = Nights(
        look,
        {xs[point.number]: point.level for point in points if not math.isnan(point.level.ratio)},
        list(_reference_line([point for point in points if point.night.format > 1], xs)),
        [xs[point.number] - 0.5 for point in points if point.breaks],
        [xs[point.number] for point in points if point.verdict == FAILED],
        ticks,
        points[-1].case.noise_band,
    )
    title, remark = f"{words.short(timeline.strategy)} on {phrase(timeline)}", review.remark(timeline)
    steps = words.plural(len(timeline.changes), "step")
    description = f"The time of {title} over {words.plural(len(points), 'night')}, with {steps}; {plain(remark)}."
    return Chart(plot, description, title, remark)


def _reference_line(points: list[Point], xs: dict[int, int]) -> Iterator[tuple[float, float]]:
    """Its corners. A step comes half a night before the night that confirmed it."""
    yield from ((xs[point.number] - 0.5, point.standing) for point in points[:1])
    for old, new in pairwise(points):
        if new.standing != old.standing:
            yield from ((xs[new.number] - 0.5, point.standing) for point in (old, new))
    yield from ((xs[point.number] + 0.5, point.standing) for point in points[-1:])
