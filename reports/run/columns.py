"""The columns that say how a time changed. Every page has them, and means the same by them."""

from collections import Counter
from collections.abc import Iterable

from dropbench.reports import words
from dropbench.reports.document import Column, Table, Tone
from dropbench.results.statistics import FALSE_RUN_RATE, Estimate

CONFIDENCE = words.percent(1 - FALSE_RUN_RATE)
INTERVAL = Column("Interval", f"Where the true change lies. The {CONFIDENCE} confidence is for a whole run at once.")
REFERENCE = "A strategy's reference is its code as of its last confirmed change, or else as of its first night."
TONES: dict[str, Tone] = {"faster": "good", "slower": "bad", "same": "", "unclear": ""}
# Beside those four, a table defines the verdicts that it holds.
_OTHER_VERDICTS = {
    "baseline": "A baseline is what the other rows are measured against.",
    "earlier": "Each earlier row is the baseline of the row after it.",
    "bound": "A bound shows what is possible at best, and is not judged.",
    "control": "The control is a frozen loop that shows the machine's speed, and is not judged.",
    "same code": "Same code means that the machine code is identical, so any change is noise.",
    "new reference": "A new reference had nothing to be judged against, and later nights are judged against it.",
    "not judged": "A row is not judged if nothing was timed beside it to judge it against.",
    "no verdict": "A row with no verdict was not timed afresh. Its stored times may differ by noise alone.",
}


def tone_of(verdict: str) -> Tone:
    return TONES.get(verdict, "quiet")


def _bands(bands: Iterable[float]) -> str:
    least, *others = map(words.percent, sorted(set(bands)))
    return f"{least} for commands and {others[-1]} otherwise" if others else least


def change_columns(against: str, bands: Iterable[float], verdicts: Iterable[str]) -> list[Column]:
    rule = (
        f"Faster or slower if the whole interval lies beyond the noise band, which is {_bands(bands)}. "
        "Same if it all lies inside the band, and unclear otherwise."
    )
    others = [_OTHER_VERDICTS[verdict] for verdict in dict.fromkeys(verdicts) if verdict in _OTHER_VERDICTS]
    verdict = Column("Verdict", " ".join([rule, *others]), is_number=False, is_conclusion=True)
    return [verdict, change_column(against), INTERVAL]


def change_column(against: str) -> Column:
    return Column("Change", f"In time, from {against}: -50% is half the time, and +100% is double.", is_conclusion=True)


def tallied(verdicts: Counter[str]) -> str:
    return words.joined([f"{share} “{verdict}”" for verdict, share in verdicts.most_common()])


def change_cells(verdict: str, found: Estimate) -> list[str]:
    return [verdict, words.change(found.ratio), words.interval(found)]


def key(against: str, bands: Iterable[float], table: Table) -> str:
    """All that the terminal and Markdown say of these columns, if the table has them."""
    if INTERVAL not in table.columns:
        return ""
    return (
        f"A change is in time, from {against}, with its {CONFIDENCE} interval. "
        f"Faster and slower must clear the noise band, {_bands(bands)}."
    )
