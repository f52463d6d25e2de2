"""A run's page: the answer, a chart, its table, the details, and where it came from."""

from pathlib import Path

from dropbench.reports import provenance, words
from dropbench.reports.comparison.answer import comparison_answer
from dropbench.reports.comparison.chart import lead_section
from dropbench.reports.comparison.regressions import regressions_answer
from dropbench.reports.document import Answer, Listing, Page, Section
from dropbench.reports.render.html import REPORT, write_page
from dropbench.reports.render.markdown import write_summary
from dropbench.reports.render.terminal import print_answer
from dropbench.reports.run import commands, details, names
from dropbench.reports.run.table import cell_table
from dropbench.reports.sweep.answer import capacity_answer, ranking_answer
from dropbench.reports.sweep.choice import choices_of
from dropbench.reports.sweep.panels import panel_section
from dropbench.reports.sweep.tables import capacity_section, confirmation_section
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcomes
from dropbench.results.records import Kind
from dropbench.results.sweep.curves import axis_of

TITLES: dict[Kind, str] = {"run": "Run of", "sweep": "Sweep of", "nightly": "Night begun on", "time": "Timing of"}


def write_report(run: Run) -> Path:
    """Write summary.md and the page, which links whichever of the run's other files are there by now."""
    page = page_of(run)
    write_summary(run.folder, page)
    return write_page(run.folder / REPORT, page)


def print_run(run: Run, report_path: Path) -> None:
    print_answer(page_of(run).answer, report_path)


def page_of(run: Run) -> Page:
    outcomes = Outcomes(run)
    answer, leading = _answered(outcomes)
    sections = [
        *leading,
        *names.glossary(outcomes.all),
        commands.section(outcomes),
        details.phases(outcomes),
        details.counts(outcomes),
        details.shapes(outcomes),
    ]
    return Page(
        f"{TITLES[run.plan.kind]} {words.minute(run.plan.created)}",
        answer,
        sections,
        details.machines(run),
        Listing("To measure afresh, run this in the same folder:", provenance.afresh(run.plan.command)),
        list(details.facts(outcomes)),
    )


def _answered(outcomes: Outcomes) -> tuple[Answer, list[Section]]:
    """The answer to whichever question the run asks, and the sections that bear it out."""
    plan = outcomes.run.plan
    if plan.against or not (axis := axis_of(plan)):
        answer = regressions_answer(outcomes, plan.against) if plan.against else comparison_answer(outcomes)
        return answer, [lead_section(outcomes, answer.table)]
    if not (choices := choices_of(outcomes.run)):
        answer = ranking_answer(outcomes, axis)
        return answer, [panel_section(outcomes, axis, [], answer.table)]
    answer = capacity_answer(outcomes, choices)
    return answer, [
        panel_section(outcomes, axis, choices, answer.table),
        capacity_section(outcomes, choices),
        confirmation_section(choices),
        Section("Every comparison", "Without the workers that confirm.", table=cell_table(outcomes), is_folded=True),
    ]
