"""The capacity that a sweep chose for a strategy: why, what ties with it, and whether any is worth having."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from dropbench.reports import words
from dropbench.reports.comparison import standing
from dropbench.reports.run import names
from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcome, Outcomes
from dropbench.results.sweep.capacity import Advice, advise, fresh_log_ratios, ranked
from dropbench.results.sweep.curves import CAPACITY, Curve, Value


def choices_of(run: Run) -> list["Choice"]:
    """None unless capacity was swept, in paired rounds, and something has a ratio."""
    advices = advise(run) if run.plan.settings.runner == "paired" else []
    if not any(ranked(curve) for advice in advices for curve in advice.curves):
        return []
    fresh = fresh_log_ratios(run)
    return [Choice(advice, fresh) for advice in advices]


def _places(curves: list[Curve], word: str = "and") -> str:
    if len(curves) > 2:
        return f"{len(curves)} of the workloads"
    return words.joined([names.phrase(curve.first) for curve in curves], word)


@dataclass(frozen=True)
class Choice:
    advice: Advice
    fresh: pd.DataFrame  # The log ratios of the workers that confirm.

    @cached_property
    def is_confirmed(self) -> bool:
        return self.advice.confirmed(self.fresh) is not None

    @cached_property
    def capacity(self) -> Value | None:
        """The confirmed one, or else the one that awaits confirming."""
        return self.advice.confirmed(self.fresh) or next(iter(self.advice.shortlist), None)

    @property
    def points(self) -> list[Outcome]:
        """The strategy at that capacity, on each workload."""
        return [curve.points[self.capacity] for curve in self.advice.curves if self.capacity in curve.points]

    @property
    def ties(self) -> list[Value]:
        """The other capacities that do as well: all that are adequate, or else those nearly as near."""
        gaps = self.advice.worst_gaps
        if self.capacity is None:
            return []
        most = gaps[self.capacity] * (1 + self.advice.noise_band)
        alike = self.advice.adequate or [value for value, gap in gaps.items() if gap <= most]
        return [value for value in alike if value != self.capacity]

    def remark_on(self, curve: Curve) -> str:
        if curve in self.advice.falling:
            return "still falling"
        if curve in self.advice.helped:
            return f"near its best at {self.advice.enough_for(curve)}"
        if not curve.has_bounds:
            return "not enough data"
        return "no capacity helps" if curve in self.advice.unhelped else "no clear gain"

    def paragraphs(self, outcomes: Outcomes) -> Iterator[str]:
        """The first is a sentence fit to be the headline."""
        advice, name = self.advice, words.name(self.advice.strategy)
        if not any(curve.has_bounds for curve in advice.curves):
            yield f"There is not enough data to recommend a capacity for {name}."
        elif not advice.helped:
            yield from self._without_gain()
        elif advice.falling:
            last = advice.enough_for(advice.falling[0])
            places = _places(advice.falling)
            yield f"No capacity is recommended for {name}: its time still falls at {last}, on {places}."
            yield " ".join(["Sweep larger ones with --capacity.", *self._elsewhere()])
        elif self.capacity is None:
            yield f"No capacity is recommended for {name}: none has a time on every workload that it helps."
        else:
            state = "looks enough, but is not confirmed" if advice.adequate else "is the best compromise"
            tally = standing.tally(outcomes, standing.most_real(self.points))
            stance = standing.stance(outcomes, self.points)
            yield f"Capacity {self.capacity} {'is enough' if self.is_confirmed else state}. With it, {name} {stance}."
            yield " ".join([f"It {tally}.", *standing.particulars(outcomes, self.points), *self._elsewhere()])
            yield " ".join(self._reasons(self.capacity))

    def _without_gain(self) -> Iterator[str]:
        advice, name = self.advice, words.name(self.advice.strategy)
        points = [point for curve in advice.curves for point in curve.points.values() if point.has_ratio]
        baseline, band = standing.baseline_name(points[0]), words.percent(advice.noise_band)
        firsts = names.by_origin(curve.first for curve in advice.curves)
        scope = words.joined([words.plural(len(own), names.NOUNS[origin]) for origin, own in firsts.items()])
        scope = _places(advice.curves) if len(advice.curves) == 1 else f"any of {scope}"
        if len(advice.unhelped) == len(advice.curves):
            yield f"No capacity of {name} is worth merging: none takes {band} less time than {baseline} on {scope}."
        else:
            yield f"No capacity of {name} is shown to be worth merging: none clearly beats {baseline} on {scope}."
        best, worst = (extreme(points, key=lambda point: point.estimate.ratio) for extreme in (min, max))
        sentences = [
            f"At {word}, it takes {words.amount(point.estimate.ratio)}, at capacity {point.cell.varied[CAPACITY]}"
            + (f" on {names.phrase(point)}." if len(advice.curves) > 1 else ".")
            for word, point in (("best", best), ("worst", worst))
        ]
        if hopes := [point.estimate.low for point in points if point.estimate.has_bounds and standing.may_gain(point)]:
            sentences.append(f"The noise leaves room for a gain of at most {words.change(min(hopes)).lstrip('-')}.")
        yield " ".join(sentences)

    def _elsewhere(self) -> Iterator[str]:
        advice = self.advice
        if advice.unhelped:
            yield f"No capacity helps on {_places(advice.unhelped, 'or')}."
        if unsettled := [curve for curve in advice.curves if curve not in advice.helped + advice.unhelped]:
            yield f"Whether any helps on {_places(unsettled, 'or')} is unclear."

    def _reasons(self, capacity: Value) -> Iterator[str]:
        advice, band = self.advice, words.percent(self.advice.noise_band)
        scope = f"all {len(advice.helped)} workloads that it helps"
        if len(advice.helped) < 3:
            scope = "both workloads that it helps" if len(advice.helped) == 2 else _places(advice.helped)
        if not advice.adequate:
            gap = words.percent(advice.worst_gaps[capacity] - 1)
            yield f"No capacity is within {band} of the best on {scope}, and {capacity} comes nearest, within {gap}."
        else:
            which = "that is" if capacity == advice.adequate[0] else "confirmed to be"
            yield f"Capacity {capacity} is the smallest {which} within {band} of the best on {scope}."
        if ties := self.ties:
            yield f"It ties with {words.some(map(str, ties), most=6)}."
        yield from self._dependence()
        yield self._confirmation(capacity)

    def _dependence(self) -> Iterator[str]:
        """Would the choice be another, and not one that ties, if one workload were left out?"""
        advice = self.advice
        if len(advice.helped) == 1:
            yield from ["The choice rests on that one workload."] if len(advice.curves) > 1 else []
            return
        for curve in advice.helped:
            without = replace(advice, curves=[other for other in advice.curves if other is not curve]).shortlist
            if without and without[0] not in (self.capacity, *self.ties):
                yield f"The choice rests on {names.phrase(curve.first)}: without that, it would be {without[0]}."

    def _confirmation(self, capacity: Value) -> str:
        gap = self.advice.widest_gap(capacity, self.fresh)
        if gap is None:
            return "Too few fresh workers have timed it again to confirm the choice."
        found = gap.estimate
        seen = (
            f"at worst it takes {words.amount(found.ratio)} ({words.interval(found)}) "
            f"than capacity {gap.rival.cell.varied[CAPACITY]}, on {names.phrase(gap.rival)}."
        )
        if self.is_confirmed:
            return f"Fresh workers confirm the choice: {seen}"
        remedy = "" if found.low > 1 + self.advice.noise_band else " A longer run may settle it."
        return f"Fresh workers timed it again: {seen}{remedy}"
