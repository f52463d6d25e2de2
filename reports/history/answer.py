"""Did anything change, and when? The words and the tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from dropbench.reports import words
from dropbench.reports.document import Answer, Column, Group, Link, Note, Row, Table, Tone
from dropbench.results.difference import field_difference
from dropbench.results.history.folder import RUNS, History
from dropbench.results.history.night import Night
from dropbench.results.history.series import Change, Series, series_of
from dropbench.results.outcomes import HEAP_MEASURES
from dropbench.results.records import OK
from dropbench.results.statistics import MIN_WORKERS

RECENT_NIGHTS = 30  # A change stays at the top of the page for this long.
MAX_ROWS = 200
NO_BASELINE, UNCHANGED = "no baseline yet", "unchanged"


def day(night: Night) -> str:
    return f"{night.added.day} {night.added:%B}"


def _commits(change: Change) -> str:
    old, new = change.before, change.first
    if old.night.commit is None and new.night.commit is None:
        return ""
    return "..".join(dict.fromkeys(words.commit(each.night.commit, each.night.dirty) for each in (old, new)))


def size(change: Change) -> str:
    ratio = change.ratio
    amount = words.percent(max(ratio, 1 / ratio) - 1)
    return f"{amount} {'slower' if ratio > 1 else 'faster'}"


def _weight(change: Change) -> tuple[bool, bool, float]:
    return change.confirmed is not None, change.ratio > 1, abs(math.log(change.ratio))


class Review:
    """A history as of its latest night."""

    def __init__(self, history: History) -> None:
        self.history, self.tonight = history, len(history.nights) - 1
        self.series = sorted(series_of(history), key=self._rank, reverse=True)
        self.changes = [change for each in self.series for change in self.recent(each)]

    def recent(self, series: Series) -> list[Change]:
        """The changes that still stand and are still news, the weightiest first."""
        standing = (change for change in series.changes if change.is_latest and change.has_lasted)
        news = [c for c in standing if self.tonight - (c.confirmed or c.first).number < RECENT_NIGHTS]
        return sorted(news, key=_weight, reverse=True)

    def _rank(self, series: Series) -> tuple[tuple[bool, bool, float], bool, int]:
        weight = max(map(_weight, self.recent(series)), default=(False, False, 0))
        return weight, series.points[-1].cell.status != OK, series.points[-1].number

    def state(self, series: Series) -> str:
        """Of a series with no recent change."""
        last = series.points[-1]
        if last.number != self.tonight:
            return "not run"
        if last.cell.status != OK:
            return "failed"
        if series.present is None:
            return "not judged"
        return NO_BASELINE if len(series.present.points) == 1 else UNCHANGED

    def answer(self) -> Answer:
        headline, *further = self._sentences()
        return Answer(headline, further, list(self._notes()), self.change_table(self.changes))

    def _sentences(self) -> Iterator[str]:
        states = Counter(self.state(each) for each in self.series if not self.recent(each))
        confirmed = [change for change in self.changes if change.confirmed]
        kinds = {
            "regression": [change for change in confirmed if change.ratio > 1],
            "improvement": [change for change in confirmed if change.ratio < 1],
            "suspected change": [change for change in self.changes if not change.confirmed],
        }
        yield from (self._about(noun, own) for noun, own in kinds.items() if own)
        counts = [
            f"{words.plural(amount, 'case')} {'with ' * (state == NO_BASELINE)}{state}"
            for state, amount in states.most_common()
        ]
        if self.changes:
            yield from [f"{words.joined(counts)}."] if counts else []
        elif states[UNCHANGED]:
            yield f"No change: {words.joined(counts)}."
        elif states[NO_BASELINE]:
            yield f"There is {NO_BASELINE}: this night starts one for {words.plural(states[NO_BASELINE], 'case')}."
        else:
            yield f"Nothing could be judged: {words.joined(counts) or 'no night can be read'}."

    def _about(self, noun: str, changes: list[Change]) -> str:
        """Tonight's news goes before a larger change that is known already."""
        fresh = [change for change in changes if (change.confirmed or change.first).number == self.tonight]
        change = max(fresh or changes, key=_weight)
        lead = (
            f"One {noun}:"
            if len(changes) == 1
            else f"{len(changes)} {noun}s. The largest{' new one' * (0 < len(fresh) < len(changes))}:"
        )
        commits = f" ({_commits(change)})" if _commits(change) else ""
        return (
            f"{lead} {words.short(change.title, 90)} is {size(change)} since {day(change.first.night)}{commits}, "
            f"seen on {words.plural(change.nights, 'night')}."
        )

    def _notes(self) -> Iterator[Note]:
        failed: dict[str, list[str]] = defaultdict(list)
        unjudged = []
        for series in self.series:
            if (state := self.state(series)) == "failed":
                failed[series.points[-1].cell.status].append(series.title)
            elif state == "not judged":
                unjudged.append(series.title)
        for status, titles in failed.items():
            yield Note(f"{words.some(titles)}: {status}. The night's report says more.", is_failure=True)
        if unjudged:
            yield Note(f"Judging {words.some(unjudged)} needs the control's time and {MIN_WORKERS} workers or more.")
        for cause in self.history.damaged:
            yield Note(f"A night was skipped: {cause}. Restore that file, or remove it.")
        for (number, difference, event), workloads in self._breaks().items():
            if number == self.tonight:
                yield Note(f"{event.capitalize()} for {words.some(workloads)}: {difference}.")

    def _breaks(self) -> dict[tuple[int, str, str], list[str]]:
        """The workloads whose conditions changed, by night, by what changed, and by whether they are new."""
        found: dict[tuple[int, str, str], list[str]] = defaultdict(list)
        for series in self.series:
            seen = [series.points[0].case.conditions]
            for old, new in pairwise(series.points):
                conditions = new.case.conditions
                if conditions != old.case.conditions:
                    event = "an earlier segment resumes" if conditions in seen else "a new segment starts"
                    difference = field_difference(old.case.conditions, conditions) or ""
                    found[new.number, difference, event].append(series.workload)
                    seen += [conditions] * (conditions not in seen)
        return found

    def change_table(self, changes: list[Change]) -> Table:
        rows = []
        for change in changes[:MAX_ROWS]:
            tone: Tone = "" if not change.confirmed else "bad" if change.ratio > 1 else "good"
            state = "suspected" if not change.confirmed else "confirmed"
            state += " tonight" * bool(change.confirmed and change.confirmed.number == self.tonight)
            if not change.has_lasted:
                state, tone = "did not last", "quiet"
            code = "same" if change.before.case.code_hash == change.first.case.code_hash else "changed"
            since = f"{change.first.night.added:%Y-%m-%d}"
            rows.append(
                Row([change.title, size(change), since, _commits(change), code, str(change.nights), state], tone)
            )
        return _table_of(
            ["Case", "Change", "Since", "Commits", "Code", "Nights", "State"], [("", rows)]
        ).without_empty_columns()

    def earlier_changes(self) -> Table:
        recent = set(map(id, self.changes))
        earlier = [c for each in self.series for c in each.changes if c.confirmed and id(c) not in recent]
        return self.change_table(sorted(earlier, key=lambda change: change.first.number, reverse=True))

    def case_table(self) -> Table:
        rows = []
        for series in self.series:
            cell, recent = series.points[-1].cell, self.recent(series)
            state = self.state(series)
            tone: Tone = "failed" if state == "failed" else "quiet"
            if recent and state != "failed":
                state = remark(recent[0])
                tone = "" if not recent[0].confirmed else "bad" if recent[0].ratio > 1 else "good"
            time_ns, is_heap = cell.elapsed_ns or math.nan, series.points[-1].case.measure in HEAP_MEASURES
            numbers = [
                words.duration(time_ns),
                words.number(time_ns / cell.objects) if cell.objects and is_heap else "",
                words.change(cell.ratio or math.nan),
                str(len(series.points)),
            ]
            rows.append(Row([series.title, *numbers, cell.status if state == "failed" else state], tone))
        columns = ["Case", "Time", "ns per object", "Over the control", "Nights", "State"]
        return _table_of(columns, [("", rows)]).without_empty_columns()

    def segment_table(self) -> Table:
        rows = [
            Row(
                [
                    f"{self.history.nights[number].added:%Y-%m-%d %H:%M}",
                    f"{event.capitalize()} for {words.some(workloads)}: {difference}.",
                ]
            )
            for (number, difference, event), workloads in sorted(self._breaks().items(), reverse=True)[:MAX_ROWS]
        ]
        return _table_of(["Night", "What changed"], [("", rows)]).without_empty_columns()

    def night_table(self) -> Table:
        rows = []
        for night in reversed(self.history.nights):
            cells = [cell for case in night.cases for cell in case.cells]
            failed = sum(cell.status != OK for cell in cells)
            report = f"{RUNS}/{night.run}/report.html"
            texts = [
                Link(f"{night.added:%Y-%m-%d %H:%M}", report)
                if (self.history.folder / report).is_file()
                else f"{night.added:%Y-%m-%d %H:%M}",
                words.commit(night.commit, night.dirty),
                words.some(case.host for case in night.cases),
                f"{failed} of {len(cells)} failed" if failed else words.plural(len(cells), "case"),
            ]
            rows.append(Row(texts, "failed" if failed else "quiet"))
        return _table_of(["Night (UTC)", "Commit", "Host", "Cases"], [("", rows)])


def remark(change: Change) -> str:
    return f"{size(change)} since {day(change.first.night)}" if change.confirmed else f"suspected {size(change)}"


def _table_of(columns: list[str], groups: list[tuple[str, list[Row]]]) -> Table:
    return Table([Column(title, is_number=False) for title in columns], [Group(rows, title) for title, rows in groups])
