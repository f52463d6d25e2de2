"""Measuring a plan's cases on this host: compile, prepare, check, count, then time in fresh workers."""

import math
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from dropbench.errors import CellError
from dropbench.files import write_atomically
from dropbench.harness.benches.base import MOST_UNEQUAL, Prepared
from dropbench.harness.benches.subjects import subject_of
from dropbench.harness.host import free_memory_bytes, require_memory
from dropbench.harness.plan.provenance import this_host
from dropbench.harness.run.workers import callgrind
from dropbench.harness.run.workers.nursery import Nursery
from dropbench.harness.run.workers.supervisor import Supervisor
from dropbench.harness.run.workers.worker import Job, Mode, Report, Surroundings, Task
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.build import compiled
from dropbench.results.evidence import Cells
from dropbench.results.folder import OUTPUT
from dropbench.results.records import Check, Failure, Plan, Settings, Stage, Timing, Worker
from dropbench.workloads.spec import Spec

# With a number of workers: the default budget of a cell, and the rounds in one worker beyond which more add little.
BUDGET_S, ROUNDS_PER_BUDGET_SECOND = 1.5, 24
# Without one, a worker stays on a case for at most this long, or this many rounds. What is left of the noise
# by then lies between workers, so the time is better spent on another.
STAY_S, MOST_ROUNDS, USUAL_WORKERS = 0.25, 16, 10
# A sample this long dwarfs the first touch of code and stack, and needs no warm-up.
LONG_SAMPLE_S = 0.01
TURNS_BYTES, MOST_IN_TURNS = 16 << 20, 16  # The least heap that takes turns, and the most cells that do.
# Python's other variables change how a worker allocates, warns or ends.
_PYTHONS_PLACES = ("PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "PYTHONPYCACHEPREFIX", "PYTHONDONTWRITEBYTECODE")


class Process(NamedTuple):
    """What a case asks of its worker's process. Cases that ask the same share one."""

    allocator: str | None  # None where the samples are processes of their own.
    preloads: tuple[str, ...] = ()
    stack_bytes: int = 0
    is_pinned: bool = False


class Station:
    """Some cases of a plan, set up to be measured here."""

    def __init__(self, plan: Plan, cases: Iterable[int]) -> None:
        self.plan, self.settings = plan, plan.settings
        self.subjects = {case: subject_of(plan.cases[case], plan.settings) for case in cases}
        self.host = this_host([plan.cases[case] for case in self.subjects])
        self.prepared: dict[int, Prepared] = {}
        self._builds: dict[int, str] = {}  # By case, a digest of all its object code.
        self._processes: dict[int, Process] = {}
        self._nurseries: dict[Process, Nursery] = {}
        self._blank_checks: dict[int, Check] = {}
        for case, subject in self.subjects.items():
            require_memory(subject.memory_bytes(), plan.cases[case].workload)

    def compile(self) -> None:
        builds = {case: list(dict.fromkeys(subject.builds())) for case, subject in self.subjects.items()}
        wanted = list(dict.fromkeys(build for own in builds.values() for build in own))
        code = {build: cache.digest(cache.read(at) or b"") for build, at in zip(wanted, compiled(wanted), strict=True)}
        self._builds = {case: cache.digest(*(code[build] for build in own)) for case, own in builds.items()}

    def prepare(self, case: int, scratch: Path) -> Check:
        """Gives what is known of the case so far. For one that brings its own proof, that is its whole check."""
        subject, started = self.subjects[case], time.monotonic()
        prepared = self._take(case, subject.prepare(scratch))
        codes = {cell: subject.code(cell) for cell in range(len(subject.case.cells))}
        check = self._blank_checks[case] = Check(
            case=case,
            host=this_host([subject.case]),
            fingerprint=prepared.fingerprint,
            code_hash=cache.digest(cache.code_hash(), self._builds[case], *codes.values()),
            codes=codes,
            shape=dict(prepared.shape),
            counts={},
            failures=[],
            sample_s={},
            timed_s={},
            spent_s=time.monotonic() - started,
        )
        if not (proof := prepared.proof):
            return check
        for name, path in proof.outputs.items():
            (scratch.parent / OUTPUT).mkdir(exist_ok=True)
            write_atomically(scratch.parent / OUTPUT / f"{case}-{name}", path.read_bytes())
        proved = {
            "counts": {cell: dict(counts) for cell, counts in proof.counts.items()},
            "failures": _failures(Report(case, cell, failure=failure) for cell, failure in proof.failures.items()),
            "sample_s": dict(proof.sample_s),
            "timed_s": dict(proof.sample_s),
            "command": proof.facts,
            "takes_turns": proof.facts.turns,
        }
        return check.model_copy(update=proved)

    def _take(self, case: int, prepared: Prepared) -> Prepared:
        """Workers have no use for the proof, and would be slow to import its types."""
        prepared = prepared._replace(timeout_s=self.settings.timeout_s or prepared.timeout_s)
        self.prepared[case], self._processes[case] = prepared._replace(proof=None), Process(None)
        if not prepared.together:
            allocator, cells = self.plan.cases[case].allocator, self.plan.cases[case].cells
            strategies = (resolve(Spec.parse(cell.spec), cell.revision, cell.kept) for cell in cells)
            needed = [library for strategy in strategies for library in strategy.preloads]
            preloads = dict.fromkeys([*allocator_of(allocator).preloads(), *needed])
            self._processes[case] = Process(allocator, tuple(preloads), prepared.stack_bytes, not prepared.threaded)
        return prepared

    def check(self, cases: Sequence[int]) -> Iterator[Check]:
        """Prove each cell right. A case in which all were right is not checked again while its code and heap last."""
        tasks = []
        for case in cases:
            if passed := cache.read(self._check_entry(case)):
                yield self._finished(Check.model_validate_json(passed), self._blank_checks[case].spent_s)
            else:
                tasks.append(Task(case, self.prepared[case], tuple(range(len(self.plan.cases[case].cells)))))
        for check in self._check_afresh(tasks):
            if not check.failures:
                cache.write(self._check_entry(check.case), check.model_dump_json().encode())
            yield self._finished(check, check.spent_s)

    def _check_entry(self, number: int) -> Path:
        """Named by all that a check depends on."""
        blank = self._blank_checks[number].model_dump_json(exclude={"spent_s"})
        settings = self.settings.model_dump_json(include={"cache", "huge_pages", "timeout_s"})
        return cache.folder() / f"{cache.key(blank, settings, self.plan.cases[number].model_dump_json())}.check"

    def _finished(self, check: Check, spent_s: float) -> Check:
        takes_turns = self._takes_turns(check.case, list(check.timed_s.values()))
        close_cells = [] if takes_turns else self._close_cells(check)
        return check.model_copy(update={"spent_s": spent_s, "takes_turns": takes_turns, "close_cells": close_cells})

    def _check_afresh(self, tasks: list[Task]) -> Iterator[Check]:
        """A case's check is given as soon as its last cell is done."""
        reports: dict[int, list[Report]] = defaultdict(list)
        started = time.monotonic()
        for report in (report for each in self._supervisors("check", tasks) for report in each.reports()):
            own, blank = reports[report.case], self._blank_checks[report.case]
            own.append(report)
            if len(own) < len(self.plan.cases[report.case].cells):
                continue
            sound = {each.cell: each.result for each in own if not each.failure}
            found = {
                "counts": {cell: dict(each.counts) for cell, each in sound.items()},
                "failures": _failures(own),
                "sample_s": {cell: each.sample_s for cell, each in sound.items()},
                "timed_s": {cell: each.timed_s for cell, each in sound.items()},
                "spent_s": blank.spent_s + time.monotonic() - started,
            }
            yield Check.model_validate(dict(blank) | found)
            started = time.monotonic()

    def _takes_turns(self, case: int, timed_s: list[float]) -> bool:
        """For a heap that outgrows the caches, whose drop spans many slices, and that fits in memory once a cell."""
        heap_bytes = self.prepared[case].heap_bytes
        is_allowed = self.settings.turns and self.settings.runner == "paired" and hasattr(os, "sched_getaffinity")
        is_large = heap_bytes >= TURNS_BYTES and max(timed_s, default=0) >= LONG_SAMPLE_S
        room_bytes = self.subjects[case].memory_bytes() + 2 * len(timed_s) * heap_bytes
        if not (is_allowed and is_large and 1 < len(timed_s) <= MOST_IN_TURNS and room_bytes < free_memory_bytes()):
            return False
        beside_itself = any(cell.is_earlier for cell in self.plan.cases[case].cells)
        return beside_itself or max(timed_s) <= MOST_UNEQUAL * min(timed_s)

    def _close_cells(self, check: Check) -> list[int]:
        """The baseline and the cells near its time, if those can take turns apart from the others."""
        # A sweep compares its cells with each other, and a number of workers is for every cell, so those stay whole.
        if self.plan.kind == "sweep" or self.plan.against or self.settings.workers:
            return []
        baseline_s, reach = check.timed_s.get(0, 0), math.sqrt(MOST_UNEQUAL)
        close = {cell: own_s for cell, own_s in check.timed_s.items() if own_s / reach <= baseline_s <= own_s * reach}
        return list(close) if self._takes_turns(check.case, list(close.values())) else []

    def inspect(self, case: int, prepared: Prepared) -> Mapping[str, Any]:
        (supervisor,) = self._supervisors("inspect", [Task(case, self._take(case, prepared), (0,))])
        (report,) = supervisor.reports()
        if report.failure:
            raise CellError(*report.failure)
        return dict(report.result)

    def uncounted(self, checks: Mapping[int, Check]) -> list[Task]:
        """The sound cells whose instructions are wanted, and still unknown."""
        if self.settings.instructions is False or not callgrind.available():
            return []
        tasks = []
        for case, prepared in self.prepared.items():
            cells = tuple(cell for cell, known in checks[case].counts.items() if "instructions" not in known)
            if cells and prepared.countable:
                tasks.append(Task(case, prepared, cells))
        return tasks

    def count(self, tasks: list[Task]) -> Iterator[tuple[int, dict[int, float]]]:
        """Each case, with the instructions of its cells."""
        for process, own in self._by_process(tasks).items():
            keys = {(task.case, cell): self._count_key(task.case, cell) for task in own for cell in task.cells}
            yield from callgrind.count(*self.job("count", process, own), keys)

    def _count_key(self, number: int, cell: int) -> str:
        """A digest of all that a cell's count depends on."""
        case, check = self.plan.cases[number], self._blank_checks[number]
        code = check.codes[cell] or f"{check.code_hash} {case.cells[cell].spec} {case.cells[cell].passes}"
        return cache.digest(f"{check.host} {check.fingerprint} {case.definition} {case.allocator}", code)

    def time(self, cells: Cells, checks: Mapping[int, Check], index: int, stage: Stage) -> Worker:
        """Time these cells in one fresh worker."""
        tasks = []
        for case, own in cells.items():
            rounds, warm_up = rounds_for(own, checks[case], self.settings)
            takes_turns = checks[case].takes_turns or set(own) <= set(checks[case].close_cells)
            tasks.append(Task(case, self.prepared[case], tuple(own), rounds, warm_up, takes_turns))
        seed = self.settings.seed * len(get_args(Stage)) + get_args(Stage).index(stage)
        supervisors = self._supervisors("time", tasks, index, seed)
        reports = [report for supervisor in supervisors for report in supervisor.reports()]
        sound = [report for report in reports if not report.failure]
        return Worker(
            index=index,
            stage=stage,
            host=self.host,
            waiting_share=sum(report.result.waiting_share for report in sound) / max(1, len(sound)),
            spent_s=sum(supervisor.spent_s for supervisor in supervisors),
            timings=[Timing(case=each.case, cell=each.cell, samples=each.result.samples) for each in sound],
            failures=_failures(reports),
        )

    def process_of(self, case: int) -> Process:
        return self._processes[case]

    def job(self, mode: Mode, process: Process, tasks: list[Task]) -> tuple[Job, dict[str, str]]:
        """A job for tasks that share a process, and that process's environment."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON") or k in _PYTHONS_PLACES}
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        if process.allocator is None:
            return Job(mode, tasks, Surroundings()), inherited | own
        variables = self.host.variables | {"LD_PRELOAD": " ".join(process.preloads)}
        if self.settings.huge_pages:
            tunables = ":".join(filter(None, [variables.get("GLIBC_TUNABLES"), "glibc.malloc.hugetlb=1"]))
            variables |= {"GLIBC_TUNABLES": tunables, "MIMALLOC_LARGE_OS_PAGES": "1"}
        allocator = allocator_of(process.allocator)
        is_pinned = mode == "time" and process.is_pinned and hasattr(os, "sched_getaffinity")
        surroundings = Surroundings(
            allocator,
            core=max(os.sched_getaffinity(0)) if is_pinned else None,  # The first core takes most interrupts.
            huge_pages=self.settings.huge_pages if allocator.real or self.settings.huge_pages else None,
            variables=variables,
        )
        return Job(mode, tasks, surroundings), inherited | own | variables

    def _supervisors(self, mode: Mode, tasks: list[Task], index: int = 0, seed: int = 0) -> list[Supervisor]:
        supervisors = []
        for process, own in self._by_process(tasks).items():
            job, environment = self.job(mode, process, own)
            nursery = self._nurseries.setdefault(process, Nursery(environment))
            supervisors.append(Supervisor(job._replace(worker=index, seed=seed), nursery))
        return supervisors

    def close(self) -> None:
        for nursery in self._nurseries.values():
            nursery.close()

    def _by_process(self, tasks: list[Task]) -> dict[Process, list[Task]]:
        shared = defaultdict(list)
        for task in tasks:
            shared[self._processes[task.case]].append(task)
        return shared


def rounds_for(cells: Sequence[int], check: Check, settings: Settings) -> tuple[int, bool]:
    """How many rounds one worker times, and whether a warm-up round comes first. Restores count against the budget."""
    round_s = sum(check.sample_s[cell] for cell in cells)
    warm_up = min(check.timed_s[cell] for cell in cells) < LONG_SAMPLE_S
    if settings.workers is None and settings.budget_s is None:
        return max(1, min(round(STAY_S / round_s), MOST_ROUNDS)), warm_up
    budget_s = settings.budget_s or BUDGET_S
    affordable = int(budget_s * len(cells) / (settings.workers or USUAL_WORKERS) / round_s)
    return max(1, min(affordable - 1 if warm_up else affordable, round(ROUNDS_PER_BUDGET_SECOND * budget_s))), warm_up


def _failures(reports: Iterable[Report]) -> list[Failure]:
    return [
        Failure(case=report.case, cell=report.cell, status=report.failure[0], detail=report.failure[1])
        for report in reports
        if report.failure
    ]
