"""Did anything change, and when?"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from dropbench.reports import words
from dropbench.reports.comparison.regressions import led_by
from dropbench.reports.document import Answer, Note, Text
from dropbench.reports.history.review import NOT_RUN, RECENT_NIGHTS, Review, commits, phrase
from dropbench.reports.history.tables import REFERENCES, events, latest_table
from dropbench.reports.run import columns, names
from dropbench.reports.run.notes import failure_text
from dropbench.results.history.night import FAILED, NEW_REFERENCE, NOT_JUDGED
from dropbench.results.history.timeline import Change, Timeline

MAX_NOTES = 6  # Of one kind.


def history_answer(review: Review) -> Answer:
    if not review.timelines:
        return Answer("No night can be read.", notes=list(_damage(review)))
    headline, *further = _sentences(review)
    table, bands = latest_table(review), (timeline.points[-1].case.noise_band for timeline in review.timelines)
    key = f"{columns.key(REFERENCES, bands, table)} {columns.REFERENCE}".strip()
    return Answer(headline, further, list(_notes(review)), table, key)


def _sentences(review: Review) -> Iterator[Text]:
    """The worst news comes first."""
    recent = [(timeline, change) for timeline in review.timelines if (change := review.recent(timeline))]
    drifting = list(filter(review.is_drifting, review.timelines))
    news = [
        *_steps(review, "regression", [pair for pair in recent if pair[1].estimate.ratio > 1]),
        *_failures([timeline for timeline in review.timelines if review.state(timeline) == FAILED]),
        *_drift(review, "slower", [timeline for timeline in drifting if timeline.drift > 1]),
        *_steps(review, "improvement", [pair for pair in recent if pair[1].estimate.ratio < 1]),
        *_drift(review, "faster", [timeline for timeline in drifting if timeline.drift < 1]),
    ]
    yield from news
    states = Counter(state for timeline in review.timelines if (state := review.state(timeline)) != NOT_RUN)
    if states.keys() == {NEW_REFERENCE}:
        yield "There is no verdict yet: the latest night's code is the reference for the nights to come."
        return
    if not news and states.keys() <= {NEW_REFERENCE, NOT_JUDGED}:
        yield "There is no verdict: the latest night was not timed beside a reference."
    elif not news:
        nights = min(RECENT_NIGHTS, len(review.history.nights))
        yield f"No change {'is shown ' if states['unclear'] else ''}in the last {words.plural(nights, 'night')}."
    yield (
        "On the latest night, ",
        review.link(review.history.nights[-1]),
        f", the verdicts were {columns.tallied(states)}.",
    )


def _weight(timeline: Timeline, ratio: float) -> tuple[int, float]:
    return -names.realness(timeline.points[-1].case.origin), abs(math.log(ratio))


def _steps(review: Review, noun: str, found: list[tuple[Timeline, Change]]) -> Iterator[Text]:
    """The latest night's news goes before a larger step that is known already."""
    if not found:
        return
    fresh = [pair for pair in found if pair[1].point.number == review.tonight]
    timeline, change = max(fresh or found, key=lambda pair: _weight(pair[0], pair[1].estimate.ratio))
    yield (
        f"{led_by(len(found), noun, timeline.strategy)} takes {words.amount(change.estimate.ratio)} "
        f"on {phrase(timeline)} since ",
        review.link(change.point.night),
        f" ({commits(change)})." if commits(change) else ".",
    )


def _failures(failed: list[Timeline]) -> Iterator[str]:
    if failed:
        others = f", and so did {words.plural(len(failed) - 1, 'more row')}" if len(failed) > 1 else ""
        yield f"{words.name(failed[0].strategy)} failed on {phrase(failed[0])} on the latest night{others}."


def _drift(review: Review, direction: str, found: list[Timeline]) -> Iterator[Text]:
    if not found:
        return
    timeline = max(found, key=lambda timeline: _weight(timeline, timeline.drift))
    first = timeline.points[0].night
    others = f" In all, {len(found)} rows have become {direction}."
    yield (
        f"Over the long run, {words.name(timeline.strategy)} has drifted: on {phrase(timeline)}, "
        f"it takes {words.amount(timeline.drift)} than on ",
        review.link(first, words.day(first.added)),
        f".{others}" if len(found) > 1 else ".",
    )


def _notes(review: Review) -> Iterator[Note]:
    causes: dict[tuple[str, str], list[Timeline]] = defaultdict(list)
    for timeline in review.timelines:
        if review.state(timeline) == FAILED:
            causes[timeline.strategy, timeline.points[-1].cell.status].append(timeline)
    for (strategy, status), own in list(causes.items())[:MAX_NOTES]:
        places, detail = words.some(map(phrase, own)), own[0].points[-1].cell.detail
        yield Note(failure_text(strategy, places, status, detail), is_failure=True)
    yield from _damage(review)
    yield from [Note(text) for number, text in events(review) if number == review.tonight][:MAX_NOTES]


def _damage(review: Review) -> Iterator[Note]:
    return (Note(f"A night was skipped: {cause}. Restore that file, or remove it.") for cause in review.history.damaged)
