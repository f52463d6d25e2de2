"""A history's static site, table and summary. All are derived, and rewritten each night."""

from pathlib import Path

from dropbench.files import write_atomically
from dropbench.reports import words
from dropbench.reports.document import Section
from dropbench.reports.history.answer import Review
from dropbench.reports.history.charts import MAX_NIGHTS, MAX_PANELS, Panels
from dropbench.reports.render import drawing
from dropbench.reports.render.html import write_page
from dropbench.reports.render.markdown import to_markdown
from dropbench.results.history.folder import INDEX, SUMMARY, TABLE
from dropbench.results.summary import to_csv


def write_site(review: Review) -> Path:
    history, answer = review.history, review.answer()
    write_atomically(history.folder / SUMMARY, to_markdown(answer))
    write_atomically(history.folder / TABLE, to_csv(history.table()))
    with drawing.styled():
        charts = Panels(review).charts() if history.nights else []
    how = (
        "Each dot is a night's time over the control's, scaled so that a segment starts at 1x, with two standard "
        "errors either side. The black line is the fitted level, an upright line parts segments, and a red cross "
        "is a failure. If only the machine's panel moves, the host changed and the code did not."
    )
    if len(review.series) > MAX_PANELS or len(history.nights) > MAX_NIGHTS:
        how += f" At most {MAX_PANELS} cases and {MAX_NIGHTS} nights are drawn; {TABLE} has all."
    sections = [
        Section("Changes", "One night makes a change suspected, and a second confirms it.", table=answer.table),
        Section("Night by night", how, charts, are_panels=True),
        Section("Cases", "Each on its latest night.", table=review.case_table()),
        Section("Earlier changes", table=review.earlier_changes()),
        Section("Segments", "Nights are compared only under equal conditions.", table=review.segment_table()),
        Section("Nights", "Each leads to its own report.", table=review.night_table()),
    ]
    provenance = [("Data", f"{words.plural(len(history.nights), 'night')}, in {TABLE} beside this page")]
    for night in history.nights[-1:]:
        provenance += [
            ("Latest command", night.command),
            ("Commit", words.commit(night.commit, night.dirty)),
            ("CPU", "; ".join(dict.fromkeys(case.conditions.get("cpu", "unknown") for case in night.cases))),
        ]
    shown = [section for section in sections if section.charts or (section.table and section.table.groups)]
    return write_page(history.folder / INDEX, "history", answer, shown, provenance)
