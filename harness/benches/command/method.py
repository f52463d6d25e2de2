"""Choosing how a case's commands are timed, from what their untimed runs showed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from dropbench.harness.benches.base import MOST_UNEQUAL
from dropbench.harness.benches.command.arms.watch import Behaviour

# A sleep goes on while its process is stopped, so turns would hide it. A build tool's pauses between its steps
# are overlooked for a user who asks for copies of the project.
MOST_WAITING, MOST_WAITING_IN_COPIES = 0.01, 0.25
# With more of its work fit for a second core, one core and CPU time would misjudge a command.
MOST_PARALLEL, LEAST_PARALLEL_S = 0.05, 0.005
# Short slices share out the host's noise evenly, but each one starts with the caches that another arm left.
SLICES, SHORTEST_SLICE_S, LONGEST_SLICE_S = 60, 0.005, 0.05
FEWEST_SLICES = 10
CACHE_BYTES = 32 << 20  # Arms with less memory than this do not crowd each other out of the last cache.
# Short commands are run again until a round is about this long. Starting one takes a moment too.
ROUND_S, START_S = 0.3, 0.003


class Method(NamedTuple):
    turns: bool
    slice_s: float
    pinned: bool
    clock: Literal["cpu", "wall"]
    repeats: int
    reason: str


class Circumstances(NamedTuple):
    wants_turns: bool
    has_prepare: bool
    has_copies: bool
    free_bytes: int


def choose(arms: Sequence[Behaviour], given: Circumstances) -> Method:
    """From the behaviour of each arm that passed."""
    if not arms:
        return Method(False, 0, False, "wall", 1, "Nothing was timed, because every untimed run failed.")
    pinned = not any(map(is_parallel, arms))
    lengths_s = [(arm.usage.cpu_ns if pinned and not waits(arm) else arm.usage.wall_ns) / 1e9 for arm in arms]
    repeats = max(1, round(ROUND_S / sum(length_s + START_S for length_s in lengths_s)))
    where = "on one core" if pinned else "on all cores"
    if cause := obstacle(arms, given) or _distortion(arms, lengths_s):
        reason = f"The runs came one after another {where}, and were judged on wall time, because {cause}."
        return Method(False, 0, pinned, "wall", repeats, reason)
    slice_s = round(min(max(min(lengths_s) / SLICES, SHORTEST_SLICE_S), LONGEST_SLICE_S), 3)
    clock: Literal["cpu", "wall"]
    if any(map(waits, arms)):
        clock, judged = "cpu", "CPU time, which leaves out the command's pauses"
    elif pinned:
        clock, judged = "cpu", "CPU time"
    else:
        clock, judged = "wall", "the wall time of their own turns, because the command uses several cores"
    copies = ", each in its own copy of the project" if given.has_copies else ""
    reason = f"The runs took turns of {slice_s * 1000:g} ms {where}{copies}, and were judged on {judged}."
    return Method(True, slice_s, pinned, clock, repeats, reason)


def obstacle(arms: Sequence[Behaviour], given: Circumstances) -> str | None:
    """Why these arms must not overlap, as a clause."""
    if not given.wants_turns:
        return "--no-turns was given"
    if given.has_prepare and not given.has_copies:
        return "--prepare was given without --copy-project"
    if hazard := next(filter(None, (arm.hazard for arm in arms)), None):
        return f"the command {hazard}"
    waiting_share = max(arm.waiting_share for arm in arms)
    if waiting_share > (MOST_WAITING_IN_COPIES if given.has_copies else MOST_WAITING):
        return f"the command sleeps or waits for {waiting_share:.0%} of its run"
    if sum(arm.usage.peak_rss_bytes for arm in arms) > given.free_bytes:
        return "they would not fit in memory together"
    return None


def _distortion(arms: Sequence[Behaviour], lengths_s: Sequence[float]) -> str | None:
    """Why turns, though safe, would not give a true ratio."""
    if min(lengths_s) < FEWEST_SLICES * SHORTEST_SLICE_S:
        return "a run is too short for turns"
    if max(lengths_s) > MOST_UNEQUAL * min(lengths_s) and max(arm.usage.peak_rss_bytes for arm in arms) > CACHE_BYTES:
        return "they differ so much that the refilling of caches at each turn would understate it"
    return None


def waits(arm: Behaviour) -> bool:
    return arm.waiting_share > MOST_WAITING


def is_parallel(arm: Behaviour) -> bool:
    return arm.parallel_share > max(MOST_PARALLEL, LEAST_PARALLEL_S * 1e9 / arm.usage.cpu_ns)
