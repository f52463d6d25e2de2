"""Did anything get slower than the earlier code? `--against`, a night and `compare` all ask that."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dropbench.reports import words
from dropbench.reports.comparison.answer import answer_with
from dropbench.reports.document import Answer
from dropbench.reports.run import columns, names
from dropbench.results.history.night import FAILED, NOT_JUDGED
from dropbench.results.outcomes import SAME_CODE, Outcome, Outcomes
from dropbench.results.statistics import Estimate

JUDGED = ("slower", "faster", "same", "unclear", SAME_CODE)


class Finding(NamedTuple):
    """How a cell stands to its earlier self."""

    outcome: Outcome
    verdict: str  # Or else why it has none.
    estimate: Estimate

    @property
    def name(self) -> str:
        return words.name(self.outcome.cell.title)

    @property
    def place(self) -> str:
        return names.phrase(self.outcome)


def regressions_answer(outcomes: Outcomes, earlier: str) -> Answer:
    """A row with no earlier code cannot have become slower, so it leaves nothing unsettled."""
    judged = (each for each in outcomes.all if not each.cell.is_earlier and (each.has_failed or not each.cell.note))
    findings = [Finding(each, _verdict(each), each.estimate) for each in judged]
    headline, *further = sentences(findings, earlier)
    for note in dict.fromkeys(each.cell.note for each in outcomes.all if each.cell.note):
        titles = words.some(words.name(each.cell.title) for each in outcomes.all if each.cell.note == note)
        further.append(f"There is no earlier code for {titles} ({note.rstrip('.')}).")
    return answer_with(outcomes, headline, further)


def _verdict(outcome: Outcome) -> str:
    if outcome.has_failed:
        return FAILED
    return outcome.verdict if outcome.verdict in JUDGED else NOT_JUDGED


def sentences(findings: Sequence[Finding], earlier: str) -> Iterator[str]:
    verdicts = Counter(finding.verdict for finding in findings)
    doubts = [
        each for each in findings if each.verdict == "unclear" and not each.estimate.high <= 1 + each.outcome.band
    ]
    if verdicts["slower"]:
        yield _largest(findings, "slower", "regression", f" against {earlier}")
    elif failed := [each for each in findings if each.verdict == FAILED]:
        more = f", and {words.plural(len(failed) - 1, 'more row')} failed too" if len(failed) > 1 else ""
        yield f"{failed[0].name} fails on {failed[0].place}{more}."
    elif not verdicts.keys() & set(JUDGED):
        yield f"There is no verdict: nothing could be timed side by side with {earlier}."
    elif verdicts.keys() == {SAME_CODE}:
        yield f"No regression against {earlier}: the machine code is the same."
        return
    elif doubts or verdicts.keys() - set(JUDGED):
        yield f"No regression is shown against {earlier}, but not everything is settled."
    else:
        yield f"No regression against {earlier}."
    if verdicts["faster"]:
        yield _largest(findings, "faster", "improvement")
    if bounded := [each for each in doubts if each.estimate.has_bounds]:
        worst = max(bounded, key=lambda each: each.estimate.high)
        yield f"On {worst.place}, {worst.name} could take up to {words.amount(worst.estimate.high)}."
    if len(verdicts) > 1:
        yield f"The verdicts are {columns.tallied(verdicts)}."


def _largest(findings: Sequence[Finding], verdict: str, noun: str, against: str = "") -> str:
    """On the most real workload that has one."""
    own = [finding for finding in findings if finding.verdict == verdict]
    most = min(own, key=lambda each: (names.realness(each.outcome.case.origin), -abs(math.log(each.estimate.ratio))))
    lead = led_by(len(own), noun, most.outcome.cell.title, against)
    return f"{lead} takes {words.amount(most.estimate.ratio)} on {most.place}."


def led_by(how_many: int, noun: str, strategy: str, against: str = "") -> str:
    """The start of a sentence that counts some findings, and goes on to what the chief one's strategy does."""
    lead, name = words.plural(how_many, noun) + against, words.name(strategy)
    return f"{lead}: {name}" if how_many == 1 else f"{lead}, led by {name}: it"
