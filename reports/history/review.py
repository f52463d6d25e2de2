"""A history as of its latest night, and what its pages call things."""

import math
from functools import cached_property

from dropbench.reports import words
from dropbench.reports.document import Link, Text
from dropbench.reports.render.html import REPORT
from dropbench.reports.run import names
from dropbench.results.history.folder import RUNS, History
from dropbench.results.history.night import FAILED, Night
from dropbench.results.history.timeline import Change, Timeline, timelines

RECENT_NIGHTS = 30  # A step stays at the top of the page for this long.
NOT_RUN = "not run"


def when(night: Night) -> str:
    """With the time, since several nights may share a day."""
    return words.minute(night.added)


def commits(change: Change) -> str:
    """The range in which a step most likely came about."""
    ends = (words.commit(point.night.commit, point.night.dirty) for point in (change.before, change.point))
    return "..".join(dict.fromkeys(filter(None, ends)))


def phrase(timeline: Timeline) -> str:
    return names.case_phrase(timeline.points[-1].case, timeline.workload)


def heading(timeline: Timeline) -> str:
    return names.case_heading(timeline.points[-1].case, timeline.workload)


class Review:
    def __init__(self, history: History) -> None:
        self.history, self.tonight = history, len(history.nights) - 1
        self.timelines = sorted(timelines(history), key=self._rank)

    @cached_property
    def nights_with_pages(self) -> dict[str, Night]:
        """By run. An old night's folder may have been left out, and a stored name is never followed as a path."""
        present = {page.parent.name for page in (self.history.folder / RUNS).glob(f"*/{REPORT}")}
        return {night.run: night for night in self.history.nights if night.run in present}

    def link(self, night: Night, text: str = "") -> str | Link:
        text = text or when(night)
        return Link(text, f"{RUNS}/{night.run}/{REPORT}") if night.run in self.nights_with_pages else text

    def recent(self, timeline: Timeline) -> Change | None:
        """Its last step, while that is still news."""
        last = timeline.changes[-1] if timeline.changes else None
        return last if last and self.tonight - last.point.number < RECENT_NIGHTS else None

    def state(self, timeline: Timeline) -> str:
        """Its verdict on the latest night."""
        return timeline.points[-1].verdict if timeline.points[-1].number == self.tonight else NOT_RUN

    def is_drifting(self, timeline: Timeline) -> bool:
        """Has it moved in the long run, by more than one recent step tells already?"""
        is_told = self.recent(timeline) and math.isclose(timeline.drift, timeline.changes[-1].estimate.ratio)
        return timeline.has_drifted and not is_told and self.state(timeline) != NOT_RUN

    def remark(self, timeline: Timeline) -> Text:
        if change := self.recent(timeline):
            return f"{words.amount(change.estimate.ratio)} since ", self.link(change.point.night)
        if self.is_drifting(timeline):
            return f"{words.amount(timeline.drift)} than on its first night"
        return f"latest night: {self.state(timeline)}"

    def _rank(self, timeline: Timeline) -> tuple[bool, bool, bool, bool, bool, int, float]:
        """Whatever needs attention comes first, and then real work."""
        change, state = self.recent(timeline), self.state(timeline)
        return (
            not (change and change.estimate.ratio > 1),
            state != FAILED,
            not change,
            not self.is_drifting(timeline),
            state == NOT_RUN,
            names.realness(timeline.points[-1].case.origin),
            -abs(math.log(change.estimate.ratio if change else timeline.drift)),
        )
