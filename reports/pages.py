"""A run's page: the answer, a chart, its table, the details, and the provenance."""

from pathlib import Path

from dropbench.reports import details
from dropbench.reports.answers import answer_to
from dropbench.reports.comparison import charts as comparison_charts
from dropbench.reports.render import drawing
from dropbench.reports.render.html import write_page
from dropbench.reports.sweep import charts as sweep_charts
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcomes
from dropbench.results.sweep.curves import axis_of

REPORT = "report.html"


def write_report(run: Run) -> Path:
    outcomes, axis = Outcomes(run), axis_of(run.plan)
    answer = answer_to(outcomes)
    with drawing.styled():
        if axis:
            lead, strips = list(sweep_charts.sections(outcomes, axis, answer.table)), []
        else:
            lead = [comparison_charts.lead_section(outcomes, answer.table)]
            strips = list(comparison_charts.worker_section(outcomes))
    sections = [*lead, *details.phases(outcomes), *details.counts(outcomes), *details.shapes(outcomes), *strips]
    title = f"{axis} sweep" if axis else "comparison"
    return write_page(run.folder / REPORT, title, answer, sections, details.provenance(run))
