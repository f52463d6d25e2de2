"""The chart that leads a comparison, and the section that holds it with its table."""

import math
from collections.abc import Sequence

from dropbench.reports import words
from dropbench.reports.comparison.entrants import Entrant, entrants_of, means_of
from dropbench.reports.document import Chart, Section, Table
from dropbench.reports.plots import NEUTRAL, Bar, Bars, Dot, Dots, Look, looks
from dropbench.reports.run import names
from dropbench.reports.run.columns import REFERENCE
from dropbench.reports.run.table import shown_ns
from dropbench.results.outcomes import Outcome, Outcomes

MAX_LINES = 48
MAX_DESCRIBED = 12  # Lines that a chart's description reads out.
HOW_TO_READ = "Each mark is a change in time, and its line is the interval. The grey band is the noise band."

DotGroups = list[tuple[str, list[Dot]]]


def lead_section(outcomes: Outcomes, table: Table) -> Section:
    entrants = entrants_of(outcomes)
    if not any(entrant.rated for entrant in entrants):
        return Section("Times", charts=_times(outcomes), table=table)
    named = looks(entrant.title for entrant in entrants if not entrant.is_bound)
    groups, how = _by_workload(outcomes, entrants, named), f"{HOW_TO_READ} Each faint tick is one worker's result."
    if sum(len(dots) for _, dots in groups) > MAX_LINES:
        groups = _means(outcomes, entrants, named, least=1, with_cloud=True)
        how = f"{HOW_TO_READ} There are too many rows to draw, so each faint tick is one workload. The table has all."
    else:
        groups += _means(outcomes, entrants, named, least=2, with_cloud=False)
    if outcomes.run.plan.settings.runner == "pyperf":
        how = "Each mark is a change from the baseline's median time, which was taken at another moment."
    if outcomes.run.plan.kind == "nightly" and outcomes.run.plan.against:
        how += f" {REFERENCE}"
    title = "Against the earlier code" if outcomes.run.plan.against else "Against the baseline"
    return Section(title, how, charts=[dot_chart(groups, outcomes.band)], table=table)


def dot_chart(groups: DotGroups, noise_band: float) -> Chart:
    lines = [f"{title}, {dot.label}: {dot.text}." for title, dots in groups for dot in dots]
    rest = " The table has the rest." if len(lines) > MAX_DESCRIBED else ""
    return Chart(Dots(groups, noise_band), f"Changes in time. {' '.join(lines[:MAX_DESCRIBED])}{rest}")


def _by_workload(outcomes: Outcomes, entrants: list[Entrant], named: dict[str, Look]) -> DotGroups:
    look_of = {each: named.get(entrant.title, NEUTRAL) for entrant in entrants for each in entrant.outcomes}
    groups = [
        (names.heading(own[0]), [_dot(each, look_of[each]) for each in own if each in look_of])
        for own in names.real_first(outcomes)
    ]
    return [(title, dots) for title, dots in groups if dots]


def _dot(outcome: Outcome, look: Look) -> Dot:
    text = words.change(outcome.estimate.ratio) or ("failed" if outcome.has_failed else "none")
    return Dot(outcome.cell.title, text, look, outcome.estimate, [math.exp(x) for x in outcome.log_ratios.values()])


def _means(
    outcomes: Outcomes, entrants: list[Entrant], named: dict[str, Look], least: int, with_cloud: bool
) -> DotGroups:
    groups = []
    for heading, means in means_of(outcomes, entrants, least).items():
        best = sorted(means, key=lambda mean: mean.estimate.ratio)[:MAX_LINES] if with_cloud else means
        dots = [
            Dot(
                mean.title,
                words.change(mean.estimate.ratio),
                named.get(mean.entrant.title, NEUTRAL),
                mean.estimate,
                [each.estimate.ratio for each in mean.outcomes] if with_cloud else [],
            )
            for mean in best
        ]
        groups.append((heading, dots))
    return groups


def _times(outcomes: Outcomes) -> Sequence[Chart]:
    """With nothing to compare, the times themselves, of whichever kind the first is."""
    timed = [
        each for own in names.real_first(outcomes) for each in own if each.has_time and each.cell.role != "control"
    ]
    timed = [each for each in timed if each.is_per_object == timed[0].is_per_object][:MAX_LINES]
    if len(timed) < 2:
        return []
    named, groups = looks(each.cell.title for each in timed), dict[str, list[Bar]]()
    for each in timed:
        bar = Bar(each.cell.title, words.duration(shown_ns(each)), shown_ns(each), named[each.cell.title])
        groups.setdefault(names.heading(each), []).append(bar)
    what = "time for each object freed" if timed[0].is_per_object else "time of one sample"
    return [Chart(Bars(list(groups.items())), f"Bars of the {what}, which the table also gives.")]
