"""Running the arms of a round: by turns, or one after another."""

import math
import select
import time
from collections.abc import Callable, Sequence

from dropbench.errors import CellError
from dropbench.harness.benches.command.output import failure_of
from dropbench.harness.benches.command.processes import Arm, Family, Process, Usage, adopted

LOOK_EVERY_S = 0.05  # For processes that have left their group.

Outcome = Usage | CellError


def run_alone(arm: Arm, core: int | None = None) -> Outcome:
    (outcome,) = take_turns([arm], math.inf, core)
    return outcome


def take_turns(arms: Sequence[Arm], slice_s: float, core: int | None = None) -> list[Outcome]:
    """Run each arm for a slice while the others are stopped, round and round until all have ended."""
    outcomes: dict[int, Outcome] = {place: error for place, arm in enumerate(arms) if (error := prepare(arm))}
    with adopted() as family:
        live = {place: Running(arm, family, core) for place, arm in enumerate(arms) if place not in outcomes}
        # First turns grow from short to whole, so that no arm is always ahead, warming the caches for the rest.
        for order, running in enumerate(live.values()):
            running.first_share = (order + 0.5) / len(live)
        while live:
            for place, running in list(live.items()):
                if outcome := running.turn(slice_s):
                    outcomes[place] = outcome
                    del live[place]
    return [outcomes[place] for place in range(len(arms))]


def prepare(arm: Arm) -> CellError | None:
    """Run the arm's `prepare`, if it has one, and say why it failed."""
    if not arm.prepare:
        return None
    outcome = run_alone(Arm(arm.prepare, arm.folder, arm.output, arm.environment))
    failure = outcome if isinstance(outcome, CellError) else failure_of(outcome.status, 0, arm.output)
    return failure and CellError("error", f"--prepare failed: {failure.detail}")


class Running:
    """A process, with a limit on the time that it may take."""

    def __init__(self, arm: Arm, family: Family, core: int | None = None) -> None:
        self.process, self._family, self._left_s = Process(arm, family, core), family, arm.timeout_s
        self.first_share = 1.0

    def turn(
        self, slice_s: float, look: Callable[[], object] | None = None, every_s: float = LOOK_EVERY_S
    ) -> Outcome | None:
        """Let it run for a slice. Gives its outcome if that was its last."""
        self.process.resume()
        deadline, self.first_share = time.monotonic() + slice_s * self.first_share, 1.0
        has_ended = False
        while not has_ended and self._left_s > 0 and (rest_s := deadline - time.monotonic()) > 0:
            wait_s = min(rest_s, every_s)
            self._left_s -= wait_s  # And not the time that passed, so that a pause of the whole run costs nothing.
            has_ended = bool(select.select([self.process.ended], [], [], wait_s)[0])
            if not has_ended and wait_s < rest_s:
                (look or self._family.groups)()
        self.process.stop()
        if has_ended:
            return self.process.reap()
        if self._left_s > 0:
            return None
        self.process.reap()
        limit_s = self.process.arm.timeout_s
        return CellError("timeout", f"one run took over {limit_s:.3g} s; if it is only slow, raise --timeout")
