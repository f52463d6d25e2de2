"""The tables of a history."""

import math
from collections import Counter, defaultdict

from dropbench.reports import words
from dropbench.reports.document import Column, Group, Row, Section, Table, Term, Text, Tone
from dropbench.reports.history.review import NOT_RUN, RECENT_NIGHTS, Review, commits, heading, phrase
from dropbench.reports.run import columns, names
from dropbench.results.history.night import FAILED, NEW_REFERENCE, NOT_JUDGED
from dropbench.results.history.timeline import Timeline
from dropbench.results.outcomes import HEAP_MEASURES
from dropbench.results.statistics import NO_ESTIMATE

MAX_ROWS = 200
REFERENCES = "the reference's"


def latest_table(review: Review) -> Table:
    """A workload with news comes first."""
    alike: dict[str, list[Timeline]] = defaultdict(list)
    for timeline in review.timelines:
        alike[timeline.workload].append(timeline)
    groups = [
        Group([_latest_row(review, each) for each in own], heading(own[0]), names.spec(own[0].points[-1].case))
        for own in alike.values()
    ]
    bands = (timeline.points[-1].case.noise_band for timeline in review.timelines)
    table_columns = [
        Column("Strategy", is_number=False),
        *columns.change_columns(REFERENCES, bands, map(review.state, review.timelines)),
        Column("Time", "As on that night's own page: for each object freed on a heap, and otherwise in all."),
        Column("Last step", "The last confirmed change, and the night that confirmed it."),
        Column("Long run", "The change in time from the first night to the present reference."),
    ]
    return Table(table_columns, groups).without_empty_columns()


def _latest_row(review: Review, timeline: Timeline) -> Row:
    state, last = review.state(timeline), timeline.points[-1]
    case, cell = last.case, last.cell
    found, time_ns = (NO_ESTIMATE, math.nan) if state == NOT_RUN else (last.estimate, cell.elapsed_ns or math.nan)
    cells: list[Text] = [
        timeline.strategy,
        *columns.change_cells(cell.status if state == FAILED else state, found),
        words.duration(time_ns / cell.objects if cell.objects and case.measure in HEAP_MEASURES else time_ns),
        _last_step(review, timeline),
        words.change(timeline.drift) if timeline.drift != 1 else "",
    ]
    is_news = review.recent(timeline) or review.is_drifting(timeline)
    tone = "failed" if state == FAILED else columns.tone_of(state)
    return Row(cells, "" if tone == "quiet" and is_news else tone)


def _last_step(review: Review, timeline: Timeline) -> Text:
    if not timeline.changes:
        return ""
    change = timeline.changes[-1]
    night = change.point.night
    return f"{words.change(change.estimate.ratio)} on ", review.link(night, f"{night.added:%Y-%m-%d}")


def step_section(review: Review) -> Section:
    found = [(timeline, change) for timeline in review.timelines for change in timeline.changes]
    by_night: dict[int, list[Row]] = defaultdict(list)
    for timeline, change in sorted(found, key=lambda pair: -pair[1].point.number)[:MAX_ROWS]:
        reference = change.reference.night
        cells = [
            f"{timeline.strategy} on {phrase(timeline)}",
            words.change(change.estimate.ratio),
            words.interval(change.estimate),
            commits(change),
            review.link(reference, f"{reference.added:%Y-%m-%d}"),
        ]
        by_night[change.point.number].append(Row(cells, columns.tone_of(change.point.verdict)))
    table_columns = [
        Column("Step", is_number=False),
        columns.change_column(REFERENCES),
        columns.INTERVAL,
        Column("Commits", "From the night before to this one. Slow creep may have begun as early as the reference."),
        Column("Reference", "The night whose code it was timed against."),
    ]
    how = "A step is a night whose code was clearly faster or slower than the reference, and so took its place."
    how += f" These are the last {MAX_ROWS}." if len(found) > MAX_ROWS else ""
    groups = [Group(rows, review.link(review.history.nights[number])) for number, rows in by_night.items()]
    return Section("Steps", how, table=Table(table_columns, groups).without_empty_columns())


def events(review: Review) -> list[tuple[int, str]]:
    """Breaks, replaced references and the like, as sentences, each with the number of its night. The latest first."""
    alike: dict[tuple[int, str, str], list[str]] = defaultdict(list)
    for timeline in review.timelines:
        title = f"{words.name(timeline.strategy)} on {phrase(timeline)}"
        for point in timeline.points:
            if point.breaks:
                alike[point.number, "There is a break for", point.breaks].append(phrase(timeline))
            if point.verdict == NEW_REFERENCE and point.cell.detail:
                alike[point.number, "This night's code becomes the reference for", point.cell.detail].append(title)
            if point.verdict == NOT_JUDGED and point.cell.detail:
                alike[point.number, "There is no verdict for", point.cell.detail].append(title)
    return [
        (number, f"{lead} {words.some(titles)}: {cause.rstrip('.')}.")
        for (number, lead, cause), titles in sorted(alike.items(), key=lambda item: -item[0][0])
    ]


def break_section(review: Review) -> Section:
    terms = [Term(review.link(review.history.nights[number]), text) for number, text in events(review)[:MAX_ROWS]]
    how = (
        "A break is a change that touches a night's code and its reference alike, such as a new allocator. "
        "No verdict shows what it did to the times. A reference that can no longer run is replaced without a verdict."
    )
    return Section("Breaks and replaced references", how, terms=terms, is_folded=len(terms) > RECENT_NIGHTS)


def glossary(review: Review) -> list[Section]:
    lasts = [timeline.points[-1] for timeline in review.timelines]
    strategies = {point.cell.strategy: point.cell.description or names.UNDESCRIBED for point in lasts}
    workloads = {point.case.workload: names.workload_meaning(point.case) for point in lasts}
    workloads |= {point.case.measure: names.CHURN for point in lasts if point.case.measure == "churn"}
    return names.glossary_of(strategies, workloads)


def night_section(review: Review) -> Section:
    rows = []
    for night in reversed(review.history.nights):
        cells = [cell for case in night.cases for cell in case.cells]
        verdicts = Counter(cell.verdict if cell.elapsed_ns else FAILED for cell in cells)
        tones: list[tuple[str, Tone]] = [("slower", "bad"), (FAILED, "failed"), ("faster", "good")]
        texts = [
            review.link(night),
            words.commit(night.commit, night.dirty),
            words.some(case.host for case in night.cases),
            columns.tallied(verdicts),
        ]
        rows.append(Row(texts, next((tone for verdict, tone in tones if verdicts[verdict]), "quiet")))
    table_columns = [
        Column("Night", is_number=False),
        Column("Commit", "Of the folder in which it was run. “+edits” marks uncommitted changes.", is_number=False),
        Column("Host", "The machine that timed it.", is_number=False),
        Column("Verdicts", "How many of its rows had each.", is_number=False, is_conclusion=True),
    ]
    how = "Each night leads to its own page."
    if len(review.nights_with_pages) < len(rows):
        how = "A night leads to its own page, where that has been kept. The figures of the others are kept too."
    table = Table(table_columns, [Group(rows)]).without_empty_columns()
    return Section("Nights", how, table=table, is_folded=len(rows) > RECENT_NIGHTS)
