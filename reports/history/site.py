"""A history's static site, table and summary. All are derived, and rewritten each night."""

from pathlib import Path

from dropbench.files import write_atomically
from dropbench.reports.document import Listing, Page, Section
from dropbench.reports.history.answer import Review
from dropbench.reports.render.html import write_page
from dropbench.reports.render.markdown import write_summary
from dropbench.results.history.folder import INDEX, TABLE
from dropbench.results.summary import to_csv


def write_site(review: Review) -> Path:
    history, answer = review.history, review.answer()
    write_atomically(history.folder / TABLE, to_csv(history.table()))
    sections = [
        Section("Changes", "One night makes a change suspected, and a second confirms it.", table=answer.table),
        Section("Cases", "Each on its latest night.", table=review.case_table()),
        Section("Earlier changes", table=review.earlier_changes()),
        Section("Segments", "Nights are compared only under equal conditions.", table=review.segment_table()),
        Section("Nights", "Each leads to its own report.", table=review.night_table()),
    ]
    page = Page(
        "History",
        answer,
        sections,
        "",
        Listing("To add a night:", history.nights[-1].command if history.nights else ""),
    )
    write_summary(history.folder, page)
    return write_page(history.folder / INDEX, page)
