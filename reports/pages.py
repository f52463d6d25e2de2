"""A run's page: the answer, a chart, its table, the details, and the provenance."""

from pathlib import Path

from dropbench.reports import details
from dropbench.reports.answers import answer_to
from dropbench.reports.document import Section
from dropbench.reports.html import write_page
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcomes

REPORT = "report.html"


def write_report(run: Run) -> Path:
    outcomes = Outcomes(run)
    answer = answer_to(outcomes)
    sections = [
        Section("Results", table=answer.table),
        *details.phases(outcomes),
        *details.counts(outcomes),
        *details.shapes(outcomes),
    ]
    return write_page(run.folder / REPORT, run.plan.kind, answer, sections, details.provenance(run))
