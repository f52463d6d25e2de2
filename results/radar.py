"""A run in the format of radar, the bot that benchmarks Lean's pull requests: a line of JSON for each figure."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from dropbench.results.folder import Run
from dropbench.results.outcomes import Outcome, Outcomes

# For each reading, radar's name for it, its unit, and our units to one of those.
_METRICS = {
    "cpu_ns": ("task-clock", "s", 1e9),
    "wall_ns": ("wall-clock", "s", 1e9),
    "peak_rss_bytes": ("maxrss", "B", 1),
    "instructions": ("instructions", None, 1),
}


def write_radar(run: Run, path: Path) -> None:
    """The file is written in place, since it may be a pipe."""
    outcomes = (outcome for outcome in Outcomes(run).all if outcome.has_time)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for outcome in outcomes for line in _lines(outcome)))


def _lines(outcome: Outcome) -> Iterator[dict[str, object]]:
    title = outcome.cell.title if outcome.cell.command else f"{outcome.case_title}/{outcome.cell.title}"
    if outcome.cell.command and outcome.case_title != outcome.case.workload:
        title += f" ({outcome.case.allocator})"
    topic = re.sub("/+", "/", title).strip("/")  # Two slashes end a topic.
    figures = {"wall_ns": outcome.elapsed_ns, **outcome.counts, **outcome.readings}
    for reading, (name, unit, scale) in _METRICS.items():
        if reading in figures:
            yield {"metric": f"{topic}//{name}", "value": figures[reading] / scale} | ({"unit": unit} if unit else {})
