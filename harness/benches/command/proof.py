"""The untimed runs of a case of commands. They show which arms are right, and how all may be timed."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Container, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from dropbench.errors import CellError
from dropbench.harness.benches.command.arms.apart import Apart
from dropbench.harness.benches.command.arms.processes import Arm, Usage
from dropbench.harness.benches.command.arms.turns import FROM_OUTSIDE, Outcome, run_alone
from dropbench.harness.benches.command.arms.watch import Behaviour, watch
from dropbench.harness.benches.command.bench import Expected
from dropbench.harness.benches.command.method import Circumstances, is_parallel, obstacle, waits
from dropbench.harness.benches.command.output import Printed, ending, failure_of, printed_by, wrong_output

# Unless the user sets a limit, a run may take this many times its untimed run's time, and this much more.
TIMEOUT_FACTOR, TIMEOUT_MARGIN_S = 20, 30


class Prover:
    """Runs arms off the clock, and gathers what they show."""

    def __init__(self, apart: Apart, circumstances: Circumstances, *, ignore_failure: bool) -> None:
        self.behaviours: dict[int, Behaviour] = {}  # By cell, for those that passed.
        self.failures: dict[int, CellError] = {}
        self.counts: dict[int, dict[str, float]] = {}
        self.printed: dict[str, Printed] = {}  # By stream, where stock runs agree.
        self._apart, self.circumstances, self._ignore_failure = apart, circumstances, ignore_failure

    def watch(self, arm: Arm) -> Behaviour:
        """How a command behaves with no loop of ours. Raises CellError if it fails."""
        behaviour = self._watch_once(arm)
        if waits(behaviour) and not obstacle([behaviour._replace(waiting_share=0)], self.circumstances):
            return self._watch_once(arm)  # It may only have waited for files that are in memory now.
        return behaviour

    def _watch_once(self, arm: Arm) -> Behaviour:
        behaviour = self._apart.call(watch, arm, [arm.output.parent])  # That folder is the arm's alone.
        if isinstance(behaviour, Behaviour) and behaviour.usage.status in FROM_OUTSIDE:
            behaviour = self._apart.call(watch, arm, [arm.output.parent])
        if isinstance(behaviour, CellError):
            raise behaviour
        failure = failure_of(behaviour.usage.status, 0, arm.output)
        if failure and failure.status == "crash":
            raise failure
        if failure and not self._ignore_failure:
            raise CellError(failure.status, f"{failure.detail}; to time it anyway, add --ignore-failure")
        return behaviour

    def prove_commands(self, arms: Mapping[int, Arm], require_called: Callable[[Arm], None]) -> None:
        """Each arm is a command of its own, and need only succeed with its allocator."""
        for cell, arm in arms.items():
            try:
                behaviour = self.watch(arm)
                require_called(arm)
                self.behaviours[cell] = behaviour
            except CellError as error:
                self.failures[cell] = error

    def prove_loops(
        self, arms: Mapping[int, Arm], stock: Arm, seen: Behaviour, second: Arm, require_called: Callable[[Arm], None]
    ) -> None:
        """Each arm must call its loop, and end as `stock` just has. `second` is a stock arm, maybe a cell's."""
        self.printed = printed_by(stock)
        others = [] if second in arms.values() else [second]
        outcomes = self._run_all([*arms.values(), *others], seen)
        self._keep_agreed(second)
        if any(wrong_output(arm, self.printed) for arm in arms.values()):
            self._apart.call(run_alone, stock)  # Two runs can agree by chance, as on the time of day.
            self._keep_agreed(stock)
        for (cell, arm), outcome in zip(arms.items(), outcomes, strict=False):
            try:
                if isinstance(outcome, CellError):
                    raise outcome
                if failure := failure_of(outcome.status, seen.usage.status, arm.output):
                    raise failure
                require_called(arm)
                if failure := wrong_output(arm, self.printed):
                    raise failure
                self.behaviours[cell] = seen._replace(usage=outcome)
            except CellError as error:
                self.failures[cell] = error

    def take_as_proved(self, cells: Iterable[int], stock: Arm, seen: Behaviour, compared: Container[str]) -> None:
        """For a run that is resumed."""
        self.behaviours = dict.fromkeys(cells, seen)
        self.printed = {stream: printed for stream, printed in printed_by(stock).items() if stream in compared}

    def _run_all(self, arms: list[Arm], seen: Behaviour) -> list[Outcome]:
        """Arms that may overlap get a core each."""
        may_overlap = not obstacle([seen] * len(arms), self.circumstances) and not is_parallel(seen)
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)) if may_overlap else 1)
        try:
            return list(pool.map(lambda arm: self._apart.call(run_alone, arm), arms))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _keep_agreed(self, stock: Arm) -> None:
        again = printed_by(stock)
        self.printed = {stream: printed for stream, printed in self.printed.items() if printed == again[stream]}

    def expected(self, stock_cells: list[int]) -> Expected:
        statuses = {cell: behaviour.usage.status for cell, behaviour in self.behaviours.items()}
        return Expected(statuses, self.printed, stock_cells)

    def count_instructions(self, arms: Mapping[int, Arm]) -> None:
        """Of each arm that has passed, by callgrind."""
        for cell, behaviour in list(self.behaviours.items()):
            try:
                self.counts[cell] = {"instructions": self._by_callgrind(arms[cell], behaviour.usage.status)}
            except CellError as error:
                self.failures[cell] = error
                del self.behaviours[cell]

    def _by_callgrind(self, arm: Arm, status: int) -> int:
        """Of all the command's processes. Dumping at each fork keeps a parent's count out of its child's."""
        dumps = arm.output.with_name("callgrind")
        dumps.mkdir()
        options = ["--tool=callgrind", "--quiet", "--trace-children=yes", "--dump-before=fork"]
        place = f"--callgrind-out-file={str(dumps).replace('%', '%%')}/%p"
        command = shlex.join(["valgrind", *options, place, "/bin/sh", "-c", arm.command])
        outcome = self._apart.call(run_alone, arm._replace(command=command, output=dumps, timeout_s=float("inf")))
        if not isinstance(outcome, Usage) or outcome.status != status:
            raise CellError("error", f"it fails under callgrind ({ending(dumps)!r}); leave out --instructions")
        totals = [re.search(rb"^totals: (\d+)", dump.read_bytes(), re.MULTILINE) for dump in dumps.glob("[0-9]*")]
        shutil.rmtree(dumps)
        return sum(int(total[1]) for total in totals if total)


def limited(arm: Arm, seen: Behaviour) -> Arm:
    """The arm with a time limit, if the user gave none."""
    limit_s = TIMEOUT_FACTOR * seen.usage.wall_ns / 1e9 + TIMEOUT_MARGIN_S
    return arm._replace(timeout_s=limit_s) if arm.timeout_s == float("inf") else arm
