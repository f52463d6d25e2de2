"""An answer as short Markdown, for a CI job's summary or a message."""

import re
from collections.abc import Sequence

from dropbench.reports import words
from dropbench.reports.document import Answer

MAX_ROWS = 20


def _text(plain: str) -> str:
    """GitHub also reads `$` as mathematics and `@` as a mention."""
    return re.sub(r"([\\`*_\[\]<>|~$&#@!])", r"\\\1", words.printable(plain))


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def to_markdown(answer: Answer) -> str:
    blocks = [f"### {_text(answer.headline)}", *map(_text, answer.further)]
    blocks += [f"> **{'Failed' if note.is_failure else 'Warning'}:** {_text(note.text)}" for note in answer.notes]
    table = answer.table
    if rows := [row.cells for _, own in table.groups for row in own]:
        rule = ["---" if table.holds_words(index) else "--:" for index in range(len(table.columns))]
        lines = [table.columns, rule, *([_text(text) for text in cells] for cells in rows[:MAX_ROWS])]
        blocks.append("\n".join(map(_line, lines)))
        blocks += [f"The page lists {len(rows) - MAX_ROWS} more."] * (len(rows) > MAX_ROWS)
    return "\n\n".join(blocks) + "\n"
