"""What changed between two runs?"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dropbench.reports import provenance, words
from dropbench.reports.comparison import regressions
from dropbench.reports.comparison.chart import HOW_TO_READ, MAX_LINES, dot_chart
from dropbench.reports.comparison.regressions import Finding
from dropbench.reports.document import Answer, Chart, Column, Group, Listing, Note, Page, Row, Section, Table, Term
from dropbench.reports.plots import Dot, looks
from dropbench.reports.render.html import REPORT, write_page
from dropbench.reports.render.markdown import write_summary
from dropbench.reports.run import columns, details, names
from dropbench.reports.run.notes import failure_text, warnings_on
from dropbench.results.history.night import FAILED
from dropbench.results.outcomes import SAME_CODE, Outcomes
from dropbench.results.two_runs import NO_VERDICT, NOT_COMPARABLE, Comparison, Shift

EARLIER = "the earlier run"


def write_comparison(comparison: Comparison, folder: Path, command: str) -> Answer:
    page = page_of(comparison, folder, command)
    write_summary(folder, page)
    write_page(folder / REPORT, page)
    return page.answer


def page_of(comparison: Comparison, folder: Path, command: str) -> Page:
    shifts = sorted(comparison.shifts, key=lambda shift: names.realness(shift.after.case.origin))
    findings = [Finding(each.after, FAILED if each.has_failed else each.verdict, each.estimate) for each in shifts]
    headline, *further = regressions.sentences(findings, EARLIER)
    table = _table(shifts)
    key = columns.key(f"{EARLIER}'s", (shift.after.band for shift in shifts), table)
    answer = Answer(headline, further, list(_notes(comparison)), table, key)
    charts = _charts(shifts)
    lead = Section("Against the earlier run", HOW_TO_READ if charts else "", charts=charts, table=answer.table)
    facts = [
        Term(name, f"{run.folder}, of {words.minute(run.plan.created)}{f', at {commit}' if commit else ''}")
        for name, run in (("Earlier run", comparison.before), ("Later run", comparison.after))
        for commit in [words.commit(run.plan.commit, run.plan.dirty)]
    ]
    if comparison.fresh:
        facts += details.facts(Outcomes(comparison.fresh))
    else:
        facts += [provenance.MARKDOWN, *provenance.files_in(folder, details.FILES)]
    return Page(
        "Comparison of two runs",
        answer,
        [lead, *names.glossary([shift.after for shift in shifts])],
        details.machines(*([comparison.fresh] if comparison.fresh else [comparison.before, comparison.after])),
        Listing("To compare them afresh, run this in the same folder:", provenance.afresh(command)),
        facts,
    )


def _notes(comparison: Comparison) -> Iterator[Note]:
    alike: dict[tuple[str, str, bool], list[Shift]] = defaultdict(list)
    for shift in comparison.shifts:
        if shift.has_failed or shift.verdict in (NO_VERDICT, NOT_COMPARABLE):
            alike[shift.verdict, shift.after.cell.title if shift.has_failed else shift.detail, shift.has_failed].append(
                shift
            )
    for (verdict, _, has_failed), own in alike.items():
        places, detail = words.some(names.phrase(shift.after) for shift in own), own[0].detail
        if has_failed:
            yield Note(failure_text(own[0].after.cell.title, places, verdict, detail), is_failure=True)
        elif verdict == NOT_COMPARABLE:
            yield Note(f"The runs are not comparable on {places}: {detail}.")
        else:
            yield Note(f"There is no verdict on {places}. {detail}")
    if alone := [f"{words.name(each.cell.title)} on {names.phrase(each)}" for each in comparison.unmatched]:
        yield Note(f"In one run only: {words.some(alone)}.")
    yield from map(Note, warnings_on(Outcomes(comparison.fresh)) if comparison.fresh else [])


def _by_case(shifts: list[Shift]) -> list[list[Shift]]:
    found = defaultdict(list)
    for shift in shifts:
        found[shift.after.place[0]].append(shift)
    return list(found.values())


def _table(shifts: list[Shift]) -> Table:
    groups = [
        Group(list(map(_row, own)), names.heading(own[0].after), names.spec(own[0].after.case))
        for own in _by_case(shifts)
    ]
    table_columns = [
        Column(names.noun_for_cells(shift.after for shift in shifts), is_number=False),
        *columns.change_columns(
            f"{EARLIER}'s", (each.after.band for each in shifts), (each.verdict for each in shifts)
        ),
        Column("Before", "The time of the earlier run's code: for each object freed on a heap, and otherwise in all."),
        Column("After", "That of the later run's. In a row with a change, both were timed afresh, side by side."),
    ]
    return Table(table_columns, groups).without_empty_columns()


def _row(shift: Shift) -> Row:
    """A cell that failed has no count of objects, so its earlier time takes the earlier run's."""
    counted = next((each for each in (shift.after, shift.before) if each and each.is_per_object), None)
    before, after = (counted.per_object(time) if counted else time for time in (shift.before_ns, shift.after_ns))
    # The stored times of equal code differ by noise alone, and would only cast doubt on the other rows.
    times = ["" if shift.verdict == SAME_CODE else words.duration(time, like=before) for time in (before, after)]
    cells = [shift.after.cell.title, *columns.change_cells(shift.verdict, shift.estimate), *times]
    return Row(cells, "failed" if shift.has_failed else columns.tone_of(shift.verdict))


def _charts(shifts: list[Shift]) -> list[Chart]:
    timed = [shift for shift in shifts if shift.estimate.has_bounds]
    timed = sorted(timed, key=lambda shift: shift.verdict not in ("slower", "faster"))[:MAX_LINES]
    named = looks(shift.after.cell.title for shift in timed)

    def dot(shift: Shift) -> Dot:
        title = shift.after.cell.title
        return Dot(title, words.change(shift.estimate.ratio), named[title], shift.estimate)

    groups = [(names.heading(own[0].after), list(map(dot, own))) for own in _by_case(timed)]
    return [dot_chart(groups, max(shift.after.band for shift in timed))] if timed else []
