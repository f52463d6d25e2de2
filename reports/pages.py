"""A run's page: the answer, a chart, its table, the details, and the provenance."""

from pathlib import Path

from dropbench.reports import details
from dropbench.reports.comparison.answer import comparison_answer
from dropbench.reports.comparison.charts import lead_section, worker_section
from dropbench.reports.document import Answer
from dropbench.reports.render import drawing
from dropbench.reports.render.html import write_page
from dropbench.reports.render.terminal import print_answer
from dropbench.reports.sweep.answer import sweep_answer
from dropbench.reports.sweep.charts import sweep_sections
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcomes
from dropbench.results.sweep.curves import axis_of

REPORT = "report.html"


def answer_to(outcomes: Outcomes) -> Answer:
    axis = axis_of(outcomes.run.plan)
    return sweep_answer(outcomes, axis) if axis else comparison_answer(outcomes)


def print_run(run: Run, report_path: Path) -> None:
    print_answer(answer_to(Outcomes(run)), report_path)


def write_report(run: Run) -> Path:
    outcomes, axis = Outcomes(run), axis_of(run.plan)
    answer = answer_to(outcomes)
    with drawing.styled():
        if axis:
            lead, strips = list(sweep_sections(outcomes, axis, answer.table)), []
        else:
            lead = [lead_section(outcomes, answer.table)]
            strips = list(worker_section(outcomes))
    sections = [*lead, *details.phases(outcomes), *details.counts(outcomes), *details.shapes(outcomes), *strips]
    title = f"{axis} sweep" if axis else "comparison"
    return write_page(run.folder / REPORT, title, answer, sections, details.provenance(run))
