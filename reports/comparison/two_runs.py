"""What changed between two runs? The words and the table."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from dropbench.reports import words
from dropbench.reports.document import Answer, Column, Group, Note, Row, Table
from dropbench.reports.run.columns import TONES
from dropbench.results.compare import HOST_DRIFT, NOT_COMPARABLE, NOT_ENOUGH_DATA, Comparison, Shift
from dropbench.results.statistics import MIN_WORKERS


def _title(shift: Shift) -> str:
    return f"{shift.after.cell.title} on {shift.after.case_title}"


def answer(comparison: Comparison) -> Answer:
    shifts, sentences = comparison.shifts, []
    for verdict, noun in (("slower", "regression"), ("faster", "improvement")):
        if own := [shift for shift in shifts if shift.verdict == verdict]:
            most = max(own, key=lambda shift: abs(math.log(shift.estimate.ratio)))
            lead = f"One {noun}:" if len(own) == 1 else f"{len(own)} {noun}s. The largest:"
            sentences.append(f"{lead} {words.short(_title(most), 90)} takes {words.amount(most.estimate.ratio)}.")
    rest = Counter(shift.verdict for shift in shifts if shift.verdict not in ("slower", "faster"))
    if counts := "; ".join(f"{verdict} in {words.plural(n, 'case')}" for verdict, n in rest.most_common()):
        judged = any(not math.isnan(shift.estimate.ratio) for shift in shifts)
        lead = "Otherwise" if sentences else "No change is shown" if judged else "Nothing could be judged"
        sentences.append(f"{lead}: {counts}.")
    return Answer(sentences[0], sentences[1:], list(_notes(comparison)), _table(shifts))


def _notes(comparison: Comparison) -> Iterator[Note]:
    shifts, causes = comparison.shifts, defaultdict(list)
    for shift in shifts:
        if shift.verdict == NOT_COMPARABLE:
            causes[shift.detail].append(shift.after.case_title)
        elif shift.has_failed:
            yield Note(f"{_title(shift)} ({shift.verdict}): {shift.detail}", is_failure=True)
    for cause, titles in causes.items():
        yield Note(f"Not comparable on {words.some(titles)}: {cause}.")
    if any(shift.verdict == NOT_ENOUGH_DATA for shift in shifts):
        yield Note(f"A test needs a time from {MIN_WORKERS} workers or more in each run; resume the unfinished one.")
    if any(shift.verdict == "unclear" and shift.anchor is None for shift in shifts):
        yield Note(
            f"Raw times track the host, so a change under {words.percent(HOST_DRIFT)} in them proves nothing. "
            "Add -s control to both runs for a finer test."
        )
    if alone := [f"{each.cell.title} on {each.case_title}" for each in comparison.unmatched]:
        yield Note(f"In one run only: {words.some(alone)}.")


def _table(shifts: list[Shift]) -> Table:
    groups = defaultdict(list)
    for shift in shifts:
        found = shift.estimate
        cells = [
            shift.after.cell.title,
            *(words.duration(each.elapsed_ns) for each in (shift.before, shift.after)),
            "" if math.isnan(found.ratio) else shift.anchor or "raw time",
            words.change(found.ratio),
            words.interval(found),
            shift.verdict,
        ]
        groups[shift.after.case_title].append(
            Row(cells, "failed" if shift.has_failed else TONES.get(shift.verdict, ""))
        )
    columns = ["Strategy", "Before", "After", "Judged by", "Ratio", "Interval", "Verdict"]
    return _table_of(columns, list(groups.items())).without_empty_columns()


def _table_of(columns: list[str], groups: list[tuple[str, list[Row]]]) -> Table:
    return Table([Column(title, is_number=False) for title in columns], [Group(rows, title) for title, rows in groups])
