"""A run's cells, gathered by strategy."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dropbench.reports.document import Group, Row
from dropbench.reports.run import names
from dropbench.reports.run.columns import change_cells, tone_of
from dropbench.results.outcomes import SAME_CODE, Outcome, Outcomes, is_bound
from dropbench.results.records import Origin
from dropbench.results.statistics import Estimate


class Entrant(NamedTuple):
    """A strategy against one baseline, on all the workloads where they meet."""

    title: str  # With its baseline's, where the strategy meets several.
    outcomes: list[Outcome]

    @property
    def is_bound(self) -> bool:
        return is_bound(self.outcomes[0].cell)

    @property
    def rated(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.has_ratio]


class Mean(NamedTuple):
    entrant: Entrant
    title: str  # It says so if the entrant has no ratio on some of the workloads.
    estimate: Estimate
    outcomes: list[Outcome]


def entrants_of(outcomes: Outcomes) -> list[Entrant]:
    met: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes.all:
        if outcome.baseline and outcome.cell.role != "control":
            met[outcome.cell.title][outcome.baseline.cell.title].append(outcome)
    return [
        Entrant(f"{title} against {baseline}" if len(by_baseline) > 1 else title, own)
        for title, by_baseline in met.items()
        for baseline, own in by_baseline.items()
    ]


def means_of(outcomes: Outcomes, entrants: list[Entrant], least: int = 2) -> dict[str, list[Mean]]:
    """Under a heading for each origin, since a mean of real work and generated heaps would describe neither."""
    found: dict[Origin, list[Mean]] = {origin: [] for origin in names.NOUNS}
    for entrant in entrants:
        for origin, own in names.by_origin(entrant.outcomes).items():
            if len(rated := [each for each in own if each.has_ratio]) >= least:
                title = entrant.title if rated == own else f"{entrant.title} ({len(rated)} of {len(own)})"
                found[origin].append(Mean(entrant, title, outcomes.geometric_mean(rated), rated))
    return {f"Geometric mean over the {names.NOUNS[origin]}s": own for origin, own in found.items() if own}


def mean_groups(outcomes: Outcomes) -> Iterator[Group]:
    for heading, means in means_of(outcomes, entrants_of(outcomes)).items():
        yield Group([_mean_row(mean) for mean in means], heading)


def _mean_row(mean: Mean) -> Row:
    """A mean is not one of the run's comparisons, so it does not add to the number that are called unclear."""
    first = mean.outcomes[0]
    verdict: str = mean.estimate.verdict(first.band)
    if first.verdict in ("bound", SAME_CODE) and all(each.verdict == first.verdict for each in mean.outcomes):
        verdict = first.verdict
    return Row([mean.title, *change_cells("" if verdict == "unclear" else verdict, mean.estimate)], tone_of(verdict))
