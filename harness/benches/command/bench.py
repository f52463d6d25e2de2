"""Commands in a worker: a round runs each arm once, or a short one several times."""

import os
from collections.abc import Collection, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from dropbench.errors import CellError
from dropbench.harness.benches.base import Bench
from dropbench.harness.benches.command.arms.processes import Arm, Usage
from dropbench.harness.benches.command.arms.turns import Outcome, run_alone, take_turns
from dropbench.harness.benches.command.method import Method
from dropbench.harness.benches.command.output import Printed, failure_of, wrong_output


class Expected(NamedTuple):
    """What the untimed runs showed, and each timed run must show again."""

    statuses: Mapping[int, int]  # By cell.
    printed: Mapping[str, Printed] = {}  # By stream, for those that are compared.
    stock: Collection[int] = ()  # The cells with Lean's own loop.


class CommandBench(Bench):
    def __init__(self, arms: Mapping[int, Arm], method: Method, expected: Expected) -> None:
        self._arms, self._method, self._expected = arms, method, expected
        self._core = max(os.sched_getaffinity(0)) if method.pinned else None  # The first takes most interrupts.

    def round(self, cells: Sequence[int]) -> Mapping[int, Mapping[str, float] | CellError]:
        usages: dict[int, list[Usage]] = {cell: [] for cell in cells}
        failures: dict[int, CellError] = {}
        for repeat in range(self._method.repeats):
            first = repeat % len(cells)
            order = [cell for cell in [*cells[first:], *cells[:first]] if cell not in failures]
            for cell, outcome in self._checked(order).items():
                if isinstance(outcome, CellError):
                    failures[cell] = outcome
                else:
                    usages[cell].append(outcome)
        return {cell: failures.get(cell) or self._sample(usages[cell]) for cell in cells}

    def _checked(self, cells: list[int]) -> dict[int, Outcome]:
        arms, expected = [self._arms[cell] for cell in cells], self._expected
        if self._method.turns:
            outcomes = dict(zip(cells, take_turns(arms, self._method.slice_s, self._core), strict=True))
        else:
            outcomes = {cell: run_alone(arm, self._core) for cell, arm in zip(cells, arms, strict=True)}
        for cell, outcome in outcomes.items():
            if isinstance(outcome, Usage):
                outcomes[cell] = (
                    failure_of(outcome.status, expected.statuses.get(cell, 0), self._arms[cell].output) or outcome
                )
        ended = [cell for cell in cells if isinstance(outcomes[cell], Usage)]
        wrong = {cell: error for cell in ended if (error := wrong_output(self._arms[cell], expected.printed))}
        # If the stock output changes too, or every arm's does, then the command is the cause and not a loop.
        is_steady = len(wrong) < len(ended) and wrong.keys().isdisjoint(expected.stock)
        return outcomes | wrong if is_steady else outcomes

    def _sample(self, usages: list[Usage]) -> dict[str, float]:
        readings = {name: [getattr(each, name) for each in usages] for name in Usage._fields if name != "status"}
        sample = {name: median(values) for name, values in readings.items() if None not in values}
        return {"elapsed_ns": sample[f"{self._method.clock}_ns"], **sample}

    def sample(self, cell: int) -> Mapping[str, float]:
        sample = self.round([cell])[cell]
        if isinstance(sample, CellError):
            raise sample
        return sample

    def check(self, cell: int) -> Mapping[str, float]:
        """The proof was made before any worker started, and every round checks its own runs."""
        return {}

    def close(self) -> None:
        """Nothing outlives a round."""
