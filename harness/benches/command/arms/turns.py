"""Running the arms of a round: by turns, or one after another."""

import math
import select
import time
from collections.abc import Callable, Sequence
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

from dropbench.errors import CellError
from dropbench.harness.benches.command.arms.processes import Arm, Family, Process, Usage, adopted
from dropbench.harness.benches.command.output import failure_of

LOOK_EVERY_S = 0.05  # For processes that have left their group.
PAUSE_S = 1  # If we wake this much too late, then we were frozen, or the machine was.
# These say nothing of a command unless they come again. A shell reports its child's signal as 128 more.
FROM_OUTSIDE = {status for number in (SIGKILL, SIGTERM, SIGINT, SIGHUP) for status in (-number, 128 + number)}

Outcome = Usage | CellError


def run_alone(arm: Arm, core: int | None = None) -> Outcome:
    (outcome,) = take_turns([arm], math.inf, core)
    return outcome


def take_turns(arms: Sequence[Arm], slice_s: float, core: int | None = None) -> list[Outcome]:
    """Run each arm for a slice while the others are stopped, round and round until all have ended.

    If a pause or a signal from outside disturbs them, they all run once more.
    """
    outcomes, was_disturbed = _attempt(arms, slice_s, core)
    return _attempt(arms, slice_s, core)[0] if was_disturbed else outcomes


def _attempt(arms: Sequence[Arm], slice_s: float, core: int | None) -> tuple[list[Outcome], bool]:
    outcomes: dict[int, Outcome] = {place: error for place, arm in enumerate(arms) if (error := prepare(arm))}
    with adopted() as family:
        started = {place: Running(arm, family, core) for place, arm in enumerate(arms) if place not in outcomes}
        # First turns grow from short to whole, so that no arm is always ahead, warming the caches for the rest.
        shares = {place: (order + 0.5) / len(started) for order, place in enumerate(started)}
        while live := [place for place in started if place not in outcomes]:
            for place in live:
                if outcome := started[place].turn(slice_s * shares.pop(place, 1)):
                    outcomes[place] = outcome
    return [outcomes[place] for place in range(len(arms))], any(each.was_disturbed for each in started.values())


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
        self.was_disturbed = False

    def turn(
        self, slice_s: float, look: Callable[[], object] | None = None, every_s: float = LOOK_EVERY_S
    ) -> Outcome | None:
        """Let it run for a slice. Gives its outcome if that was its last."""
        self.process.resume()
        deadline, has_ended = time.monotonic() + slice_s, False
        while not has_ended and self._left_s > 0 and (now := time.monotonic()) < deadline:
            has_ended = bool(select.select([self.process.ended], [], [], min(deadline - now, every_s))[0])
            if not has_ended and now + every_s < deadline:
                (look or self._family.groups)()
            if (passed_s := time.monotonic() - now) > PAUSE_S:
                self.was_disturbed = True
            else:
                self._left_s -= passed_s
        self.process.stop()
        if has_ended:
            usage = self.process.reap()
            self.was_disturbed |= usage.status in FROM_OUTSIDE
            return usage
        if self._left_s > 0:
            return None
        self.process.reap()
        limit_s = self.process.arm.timeout_s
        return CellError("timeout", f"one run took over {limit_s:.3g} s; if it is only slow, raise --timeout")
