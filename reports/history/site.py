"""A history's static site, table and summary. All are derived, and rewritten each night."""

from pathlib import Path

from dropbench.files import write_atomically
from dropbench.reports import provenance, words
from dropbench.reports.document import Answer, Link, Listing, Page, Section
from dropbench.reports.history import tables
from dropbench.reports.history.answer import history_answer
from dropbench.reports.history.panels import panel_section
from dropbench.reports.history.review import Review, when
from dropbench.reports.render.html import REPORT, set_navigation, write_page
from dropbench.reports.render.markdown import write_summary
from dropbench.reports.run.columns import REFERENCE
from dropbench.results.history.folder import INDEX, RUNS, TABLE, History
from dropbench.results.summary import to_csv


def write_site(history: History) -> tuple[Answer, Path]:
    review = Review(history)
    write_atomically(history.folder / TABLE, to_csv(history.table()))
    page = page_of(review)
    write_summary(history.folder, page)
    _link_nights(review)
    return page.answer, write_page(history.folder / INDEX, page)


def page_of(review: Review) -> Page:
    nights, answer = review.history.nights, history_answer(review)
    how = f"Each strategy was timed side by side with its reference. {REFERENCE}"
    sections = [
        panel_section(review),
        Section("The latest night", how, table=answer.table),
        tables.step_section(review),
        tables.break_section(review),
        *tables.glossary(review),
        tables.night_section(review),
    ]
    files = provenance.files_in(review.history.folder, {TABLE: "Every night's figures, unrounded."})
    facts = [provenance.MARKDOWN, *files]
    if not nights:
        return Page(
            "History", answer, [], "unknown", Listing("To add a night:", "dropbench nightly --history ."), facts
        )
    return Page(
        f"History of {words.plural(len(nights), 'night')}, to {when(nights[-1])}",
        answer,
        sections,
        "; ".join(dict.fromkeys(case.conditions.get("cpu", "unknown") for case in nights[-1].cases)),
        Listing("To add a night, run this in the same folder:", provenance.afresh(nights[-1].command)),
        facts,
    )


def _link_nights(review: Review) -> None:
    """Each night's page leads to the history, and to the nearest nights that have pages too."""
    nights = list(review.nights_with_pages.values())
    for index, night in enumerate(nights):
        links = [Link("History", f"../../{INDEX}")]
        for label, others in (("Previous", nights[:index][-1:]), ("Next", nights[index + 1 : index + 2])):
            links += [Link(f"{label}: {when(other)}", f"../{other.run}/{REPORT}") for other in others]
        set_navigation(review.history.folder / RUNS / night.run / REPORT, links)
