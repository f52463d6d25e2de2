"""How one strategy stands to its baseline, in words: is it worth merging, and what would it cost where?"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from dropbench.reports import words
from dropbench.reports.run import names
from dropbench.results.outcomes import SAME_CODE, Outcome, Outcomes
from dropbench.results.statistics import Estimate

NOTABLE_MEMORY = 1.02  # A peak that grows by less than this goes unmentioned.
# For each verdict, its words beside the baseline's name, and without it.
_CLAUSES = {
    "faster": ("faster than", "faster"),
    "same": ("the same as", "the same"),
    SAME_CODE: ("the same code as", "the same code"),
    "slower": ("slower than", "slower"),
    "unclear": ("unclear against", "unclear"),
    "": ("not judged against", "not judged"),
}


def may_gain(outcome: Outcome) -> bool:
    return outcome.verdict != SAME_CODE and not outcome.estimate.low >= 1 / (1 + outcome.band)


def may_lose(outcome: Outcome) -> bool:
    return outcome.verdict != SAME_CODE and not outcome.estimate.high <= 1 + outcome.band


def most_real(own: Sequence[Outcome]) -> list[Outcome]:
    return next(iter(names.by_origin(own).values()))


def stance(outcomes: Outcomes, own: Sequence[Outcome]) -> str:
    """As in "deque is a trade-off". Where a run has real work, a gain counts only there. A loss counts anywhere."""
    if any(each.has_failed for each in own):
        return "is not ready to merge"
    deciding = [each for each in own if each.case.origin == "command"] or own
    on_average = outcomes.geometric_mean(most_real(own)).verdict(deciding[0].band)
    if on_average != "faster" and not any(each.verdict == "faster" for each in deciding):
        is_ruled_out = on_average == "slower" or not any(map(may_gain, deciding))
        return "is not worth merging" if is_ruled_out else "is not shown to be worth merging"
    if any(each.verdict == "slower" for each in own):
        return "is a trade-off"
    return "looks worth merging" if deciding[0].case.origin == "command" else "looks promising"


def baseline_name(outcome: Outcome) -> str:
    return words.name((outcome.baseline or outcome).cell.title)


def tally(outcomes: Outcomes, own: Sequence[Outcome]) -> str:
    """As in "it is faster than dfs on 2 of 3 generated heaps and slower on 1". They are of one origin."""
    if len(own) == 1:
        return on_one(own[0])
    verdicts, clauses = Counter(each.verdict for each in own), list[str]()
    mean, noun = outcomes.geometric_mean(own), names.NOUNS[own[0].case.origin]
    if verdicts.keys() == {"unclear"} and mean.has_bounds:
        scope = f"on average over {len(own)} {noun}s, though each alone is unclear"
        return f"takes {_range(mean)} than {baseline_name(own[0])} {scope}"
    for verdict, (against, alone) in _CLAUSES.items():
        if not (share := verdicts[verdict]):
            continue
        if clauses:
            clauses.append(f"{alone} on {share}")
        else:
            part = f"{share} of {len(own)}" if share < len(own) else "both" if share == 2 else f"all {share}"
            clauses.append(f"{against} {baseline_name(own[0])} on {part} {noun}s")
    if not all(each.has_ratio for each in own):
        return f"is {words.joined(clauses)}"
    return f"is {words.joined(clauses)}, with {words.amount(mean.ratio)} on average"


def _range(found: Estimate) -> str:
    if found.low < 1 < found.high:
        return f"between {words.amount(found.low).removesuffix(' time')} and {words.amount(found.high)}"
    nearer, further = sorted((found.low, found.high), key=lambda ratio: abs(ratio - 1))
    return f"between {words.change(nearer).lstrip('+-')} and {words.amount(further)}"


def on_one(outcome: Outcome) -> str:
    found, baseline = outcome.estimate, baseline_name(outcome)
    place = "" if outcome.cell.command else f" on {names.phrase(outcome)}"
    if outcome.case.origin == "generated":
        place = f" on one generated heap, {names.phrase(outcome)}"
    if not outcome.has_ratio:
        return f"cannot be compared with {baseline}{place}"
    if outcome.verdict == SAME_CODE:
        return f"is the same code as {baseline}{place}"
    if outcome.verdict == "same":
        return f"is within {words.percent(outcome.band)} of the time of {baseline}{place}"
    if outcome.verdict == "unclear" and found.has_bounds:
        return f"takes {_range(found)} than {baseline}{place}"
    return f"takes {words.amount(found.ratio)} than {baseline}{place}"


def particulars(outcomes: Outcomes, own: Sequence[Outcome]) -> Iterator[str]:
    """The sentences that follow the tally of the most real workloads."""
    for number, alike in enumerate(names.by_origin(own).values()):
        if number:
            yield f"It {tally(outcomes, alike)}."
        if len(alike) > 1:
            yield from _extremes(alike)
    doubts = [each for each in own if each.verdict == "unclear" and each.estimate.has_bounds and may_lose(each)]
    if doubts and len(own) > 1 and not any(each.verdict == "slower" for each in own):
        worst = max(doubts, key=lambda each: each.estimate.high)
        yield f"On {names.phrase(worst)}, it could take up to {words.amount(worst.estimate.high)}."
    if (growth := max(map(_memory_growth, own))) > NOTABLE_MEMORY:
        yield f"Its peak memory is {'up to ' if len(own) > 1 else ''}{words.percent(growth - 1)} higher."


def _extremes(own: Sequence[Outcome]) -> Iterator[str]:
    clauses = []
    for verdict, verb in (("faster", "gains"), ("slower", "loses")):
        if alike := [each for each in own if each.verdict == verdict]:
            most = max(alike, key=lambda each: abs(math.log(each.estimate.ratio)))
            degree = " most" if len(alike) > 1 else ""
            clauses.append(f"{verb}{degree} on {names.phrase(most)} ({words.change(most.estimate.ratio)})")
    if clauses:
        yield f"It {', and '.join(clauses)}."


def _memory_growth(outcome: Outcome) -> float:
    peak, baseline = (each.readings.get("peak_rss_bytes") for each in (outcome, outcome.baseline or outcome))
    return peak / baseline if peak and baseline else 1
