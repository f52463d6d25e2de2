"""What a run's workers say of each comparison so far, and which comparisons the next worker should time.

A run looks at its intervals after every worker, and stops timing those that are clear. Student's interval
would not survive that, so the run's risk is split in two. The smaller part pays for an anytime interval,
which alone may end a comparison early. The rest pays for one last look with Student's, at whatever the
clock cut short. All of this is a function of the stored samples, so a run always reads the same.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from dropbench.results.folder import Run
from dropbench.results.records import MAX_WORKERS, Place, Worker
from dropbench.results.statistics import (
    FALSE_RUN_RATE,
    TRIMMED_SHARE,
    Centre,
    Estimate,
    anytime_estimate,
    centre_of,
    estimate,
    paired_log_ratio,
)

FIRST_WORKERS = 5  # Every cell gets these, however long they take.
# No command is ended early before this many rounds. One that fits fewer into its time thus gets the last look,
# which is twice as tight, and changes to Lean are merged for tenths of a percent.
COMMAND_ROUNDS = 15
EARLY_SHARE = 0.3  # Of the risk.
PRECISION = 0.01  # An unclear comparison this narrow lies at the band's edge, and no time would decide it.
WIDEST = 0.02  # A comparison with a verdict goes on to this, if time is left.
CONFIRM_SHARE = 0.15  # Of a sweep's time, kept back for confirming its recommendation.
SETUP_S = 0.04  # About the least that a worker spends on a case, apart from its samples.

Cells = dict[int, list[int]]  # By case.


class Evidence:
    """The main stage of a run. Workers may be added as they finish."""

    def __init__(self, run: Run, share: float = 1) -> None:
        """On a cluster, a host holds one case, and has only a `share` of the run's time."""
        self.plan, self._checks, self._failed = run.plan, run.checks, set(run.failures)
        self.log_ratios: dict[Place, dict[int, float]] = defaultdict(dict)  # By cell, and then by worker.
        self.workers = Counter[Place]()
        self._cells = {
            (number, index): cell for number, case in enumerate(run.plan.cases) for index, cell in enumerate(case.cells)
        }
        compared = [place for place, cell in self._cells.items() if cell.role in ("candidate", "bound")]
        self._comparisons = [place for place in compared if not self.is_same_code(place)]
        self.risk = FALSE_RUN_RATE / max(1, len(self._comparisons))  # For each, by Bonferroni's rule.
        self.last_look_risk = self.risk if run.plan.settings.workers else self.risk * (1 - EARLY_SHARE)
        self._limit_s = run.plan.max_time_s * share * (1 - CONFIRM_SHARE if run.plan.kind == "sweep" else 1)
        # Checking counts against the clock, but a slow check must leave some time for timing.
        self._spent_s = min(sum(check.spent_s for check in run.checks.values()), self._limit_s / 2)
        self._last_worker_s = 0.0
        self._sampled_s: dict[int, float] = defaultdict(float)  # By case, about how long it has been timed.
        for worker in run.stage("main"):
            self.add(worker)

    def add(self, worker: Worker) -> None:
        self._failed |= {(failure.case, failure.cell) for failure in worker.failures}
        self._spent_s, self._last_worker_s = self._spent_s + worker.spent_s, worker.spent_s
        times = {(timing.case, timing.cell): timing.samples["elapsed_ns"] for timing in worker.timings}
        self.workers.update(times.keys())
        for (case, cell), own in times.items():
            if case in self._checks:
                self._sampled_s[case] += len(own) * self._checks[case].sample_s.get(cell, 0)
        for case in worker.cases:
            self._sampled_s[case] += SETUP_S
        for place in times if self.plan.settings.runner == "paired" else ():
            baseline = self.baseline_of(place)
            if baseline in times and self._is_sound(place) and self._is_sound(baseline):
                self.log_ratios[place][worker.index] = paired_log_ratio(times[place], times[baseline])

    def baseline_of(self, place: Place) -> Place:
        """The first cell of a case is its own, and is also that of any further baseline."""
        return place[0], self._cells[place].baseline

    def is_same_code(self, place: Place) -> bool:
        """Is this cell's machine code the very same as its earlier self's?"""
        case, cell = place
        baseline = self.baseline_of(place)
        codes = self._checks[case].codes if case in self._checks else {}
        is_paired = self._cells[place].role != "baseline" and self._cells[baseline].is_earlier
        return is_paired and bool(codes.get(cell)) and codes[cell] == codes.get(baseline[1])

    def centre(self, place: Place) -> Centre:
        """A fixed number of workers are all counted, as they are in every run of format 1."""
        return centre_of(self.log_ratios[place].values(), 0 if self.plan.settings.workers else TRIMMED_SHARE)

    def estimate(self, place: Place) -> Estimate:
        """The interval to report: the one that ended the comparison, or else the last look."""
        if self.plan.settings.workers is None and self._is_done(place):
            return self._anytime(place)
        return estimate(self.centre(place), self.last_look_risk)

    def is_open(self, place: Place, found: Estimate) -> bool:
        """Has this interval no verdict, though it is still wide enough for more workers to give it one?"""
        band = self.plan.noise_band(self.plan.cases[place[0]])
        is_judged = self._cells[place].role == "candidate" and not self.is_same_code(place)
        precision = self.plan.settings.precision or PRECISION
        return is_judged and found.verdict(band) == "unclear" and found.reach > precision

    def next_cells(self) -> Cells:
        """What the next worker should time. It is empty once the run is finished."""
        settings, sound = self.plan.settings, list(filter(self._is_sound, self._cells))
        lacking = [place for place in sound if self.workers[place] < (settings.workers or FIRST_WORKERS)]
        if lacking or settings.workers or self._spent_s + self._last_worker_s > self._limit_s:
            return self._with_baselines(lacking)
        pending = [
            place
            for place in self._comparisons
            if self._is_sound(place) and self._is_sound(self.baseline_of(place)) and self.workers[place] < MAX_WORKERS
        ]
        pending = [place for place in pending if not self._is_done(place)]
        still_open = [place for place in pending if self.is_open(place, self._anytime(place))]
        # A sweep's curves need every point, so there a noisy open comparison must not starve the others.
        if first := pending if self.plan.kind == "sweep" else still_open:
            least_s = min(self._sampled_s[case] for case, _ in first)  # Their cases get about equal time.
            return self._with_baselines(place for place in first if self._sampled_s[place[0]] <= 1.25 * least_s)
        reaches = {place: self._anytime(place).reach for place in pending}
        widest = max(reaches.values(), default=0)
        return self._with_baselines(place for place, reach in reaches.items() if reach >= widest / 2)

    @property
    def share_done(self) -> float:
        """At least this much of the timing is over."""
        workers, most = max(self.workers.values(), default=0), self.plan.settings.workers
        return workers / most if most else min(self._spent_s / self._limit_s, workers / FIRST_WORKERS, 1)

    def _anytime(self, place: Place) -> Estimate:
        return anytime_estimate(self.centre(place), self.risk * EARLY_SHARE)

    def _is_done(self, place: Place) -> bool:
        case, found = self.plan.cases[place[0]], self._anytime(place)
        if case.is_command and self.workers[place] < COMMAND_ROUNDS:
            return False
        widest = self.plan.settings.precision or min(WIDEST, max(self.plan.noise_band(case), PRECISION))
        return found.reach <= widest and not self.is_open(place, found)

    def _is_sound(self, place: Place) -> bool:
        return place[0] in self._checks and place not in self._failed

    def _with_baselines(self, places: Iterable[Place]) -> Cells:
        """Cells that take turns share the caches. So they stay together, and each round is like the last."""
        wanted = {each for place in places for each in (place, self.baseline_of(place))}
        whole = {case for case, _ in wanted if self._checks[case].takes_turns}
        wanted |= {place for place in self._cells if place[0] in whole}
        cells: Cells = defaultdict(list)
        for case, cell in filter(self._is_sound, sorted(wanted)):
            cells[case].append(cell)
        return {case: self._one_part(case, own) for case, own in cells.items()}

    def _one_part(self, case: int, cells: list[int]) -> list[int]:
        """Where only the cells that are close to the baseline take turns, a worker has either those or the others."""
        close = self._checks[case].close_cells
        if not close:
            return cells
        neediest = min(cells[1:] or cells, key=lambda cell: self.workers[case, cell])
        return [cell for cell in cells if cell == 0 or (cell in close) == (neediest in close)]
