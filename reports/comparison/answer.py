"""Which strategy should be merged, and what would it cost where?"""

import shlex
from collections.abc import Iterator, Sequence

from dropbench.reports import words
from dropbench.reports.comparison import standing
from dropbench.reports.comparison.entrants import Entrant, entrants_of, mean_groups
from dropbench.reports.document import Answer, Listing
from dropbench.reports.run import columns, commands, names
from dropbench.reports.run.notes import notes_on
from dropbench.reports.run.table import against, cell_table, shown_ns
from dropbench.results.outcomes import HEAP_MEASURES, NOT_MEASURED, SAME_CODE, Outcome, Outcomes

MAX_PARAGRAPHS = 4


def answer_with(outcomes: Outcomes, headline: str, further: Sequence[str]) -> Answer:
    """These sentences, and all else that the answer of any run has."""
    table = cell_table(outcomes, list(mean_groups(outcomes)))
    key = columns.key(against(outcomes), (each.band for each in outcomes.all), table)
    return Answer(
        headline,
        [paragraph for paragraph in further if paragraph],
        notes_on(outcomes),
        table,
        f"{key} {commands.method(outcomes)}".strip(),
        outputs=commands.brief_endings(outcomes),
    )


def comparison_answer(outcomes: Outcomes) -> Answer:
    entrants = [entrant for entrant in entrants_of(outcomes) if entrant.rated]
    contenders = sorted((each for each in entrants if not each.is_bound), key=lambda each: _rank(outcomes, each))
    paragraphs = [list(_paragraph(outcomes, entrant.outcomes)) for entrant in contenders[:MAX_PARAGRAPHS]]
    if rest := contenders[MAX_PARAGRAPHS:]:
        paragraphs.append([f"The table also has {words.some(words.name(entrant.title) for entrant in rest)}."])
    paragraphs = paragraphs or [[_without_contest(outcomes)]]
    paragraphs += [[_bound(outcomes, entrant)] for entrant in entrants if entrant.is_bound]
    headline = paragraphs[0].pop(0)
    answer = answer_with(outcomes, headline, [" ".join(paragraph) for paragraph in paragraphs])
    return answer._replace(next_step=trial_on_real_work(outcomes, contenders[0].outcomes) if contenders else None)


def trial_on_real_work(outcomes: Outcomes, own: Sequence[Outcome]) -> Listing | None:
    """For a strategy that gains on heaps, in a run that has no real work."""
    gains = [each for each in own if each.verdict == "faster" and each.case.measure in HEAP_MEASURES]
    if not gains or any(case.origin == "command" for case in outcomes.run.plan.cases):
        return None
    lead = (
        "A heap times little but freeing, which is a small part of a real program. "
        "Before merging, time it on Lean checking its own library:"
    )
    return Listing(lead, shlex.join(["dropbench", "run", "lean", "-s", gains[0].cell.spec]))


def _rank(outcomes: Outcomes, entrant: Entrant) -> tuple[bool, bool, int, int, float]:
    """The best comes first, of those that never failed, have a clear gain, and met the most real workloads."""
    deciding = standing.most_real(entrant.rated)
    return (
        any(each.has_failed for each in entrant.outcomes),
        not any(each.verdict == "faster" for each in deciding),
        names.realness(deciding[0].case.origin),
        -len(entrant.rated),
        outcomes.geometric_mean(deciding).ratio,
    )


def _paragraph(outcomes: Outcomes, own: list[Outcome]) -> Iterator[str]:
    name, rated = words.name(own[0].cell.title), [each for each in own if each.has_ratio]
    if not any(each.estimate.has_bounds or each.verdict == SAME_CODE for each in own):
        is_paired = outcomes.run.plan.settings.runner == "paired"
        lack = "there is not enough data for a verdict" if is_paired else "pyperf's runner gives no verdict"
        if len(rated) == 1:
            yield f"{name} {standing.on_one(rated[0])}, but {lack}."
        else:
            mean, baseline = outcomes.geometric_mean(rated).ratio, standing.baseline_name(own[0])
            yield f"{name} takes {words.amount(mean)} than {baseline} on average, but {lack}."
        return
    tally = standing.tally(outcomes, standing.most_real(own))
    if own[0].cell.command:  # Nothing says that either command is a change to be merged.
        yield f"{name} {tally}."
    elif failed := [each for each in own if each.has_failed]:
        yield f"{name} {standing.stance(outcomes, own)}: it fails on {words.some(map(names.phrase, failed))}."
        yield f"It {tally}."
    else:
        yield f"{name} {standing.stance(outcomes, own)}: it {tally}."
    yield from standing.particulars(outcomes, own)


def _bound(outcomes: Outcomes, entrant: Entrant) -> str:
    mean, baseline = outcomes.geometric_mean(entrant.rated).ratio, standing.baseline_name(entrant.rated[0])
    return (
        f"{words.name(entrant.title)} is no contender, but shows what is possible at best: "
        f"{words.amount(mean)} than {baseline}{' on average' if len(entrant.rated) > 1 else ''}."
    )


def _without_contest(outcomes: Outcomes) -> str:
    timed = [each for each in outcomes.all if each.has_time and each.cell.role != "control"]
    if not timed:
        is_waiting = any(each.status == NOT_MEASURED for each in outcomes.all)
        return "Nothing has been timed yet." if is_waiting else "Everything failed, so there are no times."
    first = timed[0]
    own = [each for each in timed if (each.cell.title, each.is_per_object) == (first.cell.title, first.is_per_object)]
    least, most = min(own, key=shown_ns), max(own, key=shown_ns)
    text = f"{words.name(first.cell.title)} takes {words.duration(shown_ns(least))}"
    text += " per object" if first.is_per_object else ""
    text += "" if first.cell.command else f" on {names.phrase(least)}"
    text += f", and up to {words.duration(shown_ns(most))} on {names.phrase(most)}" if most is not least else ""
    if failed := [words.name(each.cell.title) for each in outcomes.all if each.has_failed]:
        return f"{words.some(failed)} failed, so nothing could be compared. {text}."
    return f"{text}."
