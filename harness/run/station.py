"""Measuring a plan's cases on this host: compile, prepare, check, then time in fresh workers."""

import math
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from dropbench.errors import CellError
from dropbench.harness.benches.base import Prepared
from dropbench.harness.benches.subjects import subject_of
from dropbench.harness.host import require_memory
from dropbench.harness.plan import provenance
from dropbench.harness.run import callgrind
from dropbench.harness.run.supervisor import supervise, without
from dropbench.harness.run.worker import Job, Mode, Report, Task
from dropbench.kernels.catalog import strategies as catalog
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.build import compiled
from dropbench.results.records import Check, Failure, Plan, Stage, Timing, Worker
from dropbench.workloads.spec import Spec

# More rounds than this in one worker add little: what is left is the difference between workers.
ROUNDS_PER_BUDGET_SECOND = 24
# A sample this long dwarfs the first touch of code and stack, and needs no warm-up.
LONG_SAMPLE_S = 0.01

Cells = Mapping[int, Sequence[int]]  # By case.


class Station:
    """Some cases of a plan, set up to be measured here."""

    def __init__(self, plan: Plan, cases: Iterable[int]) -> None:
        self.plan, self.settings = plan, plan.settings
        self.subjects = {case: subject_of(plan.cases[case], plan.settings) for case in cases}
        self.host = provenance.this_host([plan.cases[case] for case in self.subjects])
        self.prepared: dict[int, Prepared] = {}
        self._code_hashes: dict[int, str] = {}
        for case, subject in self.subjects.items():
            require_memory(subject.memory_bytes(), plan.cases[case].workload)

    def compile(self) -> None:
        builds = {case: list(dict.fromkeys(subject.builds())) for case, subject in self.subjects.items()}
        compiled(list(dict.fromkeys(build for each in builds.values() for build in each)))
        for case, own in builds.items():
            specs = (Spec.parse(cell.spec) for cell in self.plan.cases[case].cells)
            libraries = filter(None, (catalog.find(spec).library for spec in specs))
            code = [cache.read(build.entry()) or b"" for build in own] + [Path(p).read_bytes() for p in libraries]
            self._code_hashes[case] = cache.digest(cache.code_hash(), *code)

    def prepare(self, case: int, scratch: Path) -> None:
        prepared = self.subjects[case].prepare(scratch)
        self.prepared[case] = prepared._replace(timeout_s=self.settings.timeout_s or prepared.timeout_s)

    def code_hash(self, case: int) -> str:
        return self._code_hashes[case]

    def check(self, cases: Sequence[int]) -> list[Check]:
        """Prove each cell right, and count the instructions of those that are."""
        tasks = [Task(case, self.prepared[case], tuple(range(len(self.plan.cases[case].cells)))) for case in cases]
        reports = self._run("check", tasks)
        counted = self._count(without(tasks, {(report.case, report.cell) for report in reports if report.failure}))
        checks = []
        for case in cases:
            own = [report for report in reports if report.case == case]
            sound = {report.cell: report.result for report in own if not report.failure}
            checks.append(
                Check(
                    case=case,
                    host=self.host,
                    fingerprint=self.prepared[case].fingerprint,
                    code_hash=self.code_hash(case),
                    shape=dict(self.prepared[case].shape),
                    counts={cell: {**each.counts, **counted.get((case, cell), {})} for cell, each in sound.items()},
                    failures=_failures(own),
                    sample_s={cell: each.sample_s for cell, each in sound.items()},
                    timed_s={cell: each.timed_s for cell, each in sound.items()},
                )
            )
        return checks

    def inspect(self, case: int, prepared: Prepared) -> Mapping[str, Any]:
        prepared = prepared._replace(timeout_s=self.settings.timeout_s or prepared.timeout_s)
        (report,) = self._run("inspect", [Task(case, prepared, (0,))])
        if report.failure:
            raise CellError(*report.failure)
        return dict(report.result)

    def _count(self, tasks: list[Task]) -> dict[tuple[int, int], dict[str, float]]:
        if not (self.settings.instructions is not False and callgrind.available()):
            return {}
        counts: dict[tuple[int, int], dict[str, float]] = {}
        for allocator, own in self._by_process([task for task in tasks if task.prepared.countable]):
            keys = {task.case: self._count_keys(task) for task in own}
            counts |= callgrind.count(own, keys, self.environment(allocator))
        return counts

    def _count_keys(self, task: Task) -> dict[int, str]:
        """For each cell worth counting, a digest of all that its count depends on."""
        case = self.plan.cases[task.case]
        facts = (
            f"{self.host} {self.code_hash(task.case)} {task.prepared.fingerprint} {case.definition} {case.allocator}"
        )
        return {
            index: cache.digest(facts, cell.spec, cell.passes)
            for index, cell in enumerate(case.cells)
            if index in task.cells and cell.role != "control"
        }

    def tasks(self, cells: Cells, checks: Mapping[int, Check]) -> list[Task]:
        """As many rounds as the budget buys, restores and warm-up included."""
        tasks = []
        for case, own in cells.items():
            check, budget_s = checks[case], self.settings.budget_s or 1.5
            round_s = sum(check.sample_s[cell] for cell in own)
            warm_up = min(check.timed_s[cell] for cell in own) < LONG_SAMPLE_S
            rounds = int(budget_s * len(own) / (self.settings.workers or 10) / round_s) - (1 if warm_up else 0)
            rounds = max(1, min(rounds, math.ceil(ROUNDS_PER_BUDGET_SECOND * budget_s)))
            tasks.append(Task(case, self.prepared[case], tuple(own), rounds, warm_up))
        return tasks

    def time(self, tasks: list[Task], indices: Iterable[int], stage: Stage) -> Iterator[Worker]:
        """One worker after another. A cell that fails in one is left out of the rest."""
        for index in indices:
            worker = self._time_once(tasks, index, stage)
            yield worker
            tasks = without(tasks, {(failure.case, failure.cell) for failure in worker.failures})

    def _time_once(self, tasks: list[Task], index: int, stage: Stage) -> Worker:
        reports = self._run("time", tasks, index, seed=self.settings.seed * 2 + get_args(Stage).index(stage))
        sound = [report for report in reports if not report.failure]
        return Worker(
            index=index,
            stage=stage,
            host=self.host,
            waiting_share=sum(report.result.waiting_share for report in sound) / max(1, len(sound)),
            timings=[Timing(case=each.case, cell=each.cell, samples=each.result.samples) for each in sound],
            failures=_failures(reports),
        )

    def job(self, mode: Mode, tasks: list[Task], index: int = 0, seed: int = 0) -> Job:
        """A job for tasks that share a process."""
        real = allocator_of(self.plan.cases[tasks[0].case].allocator).real
        pinned = mode == "time" and hasattr(os, "sched_getaffinity") and not tasks[0].prepared.threaded
        core = max(os.sched_getaffinity(0)) if pinned else None  # The first core takes most interrupts.
        return Job(mode, tasks, index, seed, core, small_pages=real and not self.settings.huge_pages)

    def _run(self, mode: Mode, tasks: list[Task], index: int = 0, seed: int = 0) -> list[Report]:
        return [
            report
            for allocator, own in self._by_process(tasks)
            for report in supervise(self.job(mode, own, index, seed), self.environment(allocator))
        ]

    def _by_process(self, tasks: list[Task]) -> list[tuple[str, list[Task]]]:
        """Tasks share a process, named by its allocator, if they need the same preloads, stack and cores."""
        shared: dict[tuple[str, int, bool], list[Task]] = defaultdict(list)
        for task in tasks:
            needs = self.plan.cases[task.case].allocator, task.prepared.stack_bytes, task.prepared.threaded
            shared[needs].append(task)
        return [(allocator, own) for (allocator, _, _), own in shared.items()]

    def environment(self, allocator: str) -> dict[str, str]:
        preloads = allocator_of(allocator).preloads() + (find_lean().preloads if "lean" in self.host.versions else [])
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1", "LD_PRELOAD": " ".join(preloads)}
        if self.settings.huge_pages:
            tunables = ":".join(filter(None, [os.environ.get("GLIBC_TUNABLES"), "glibc.malloc.hugetlb=1"]))
            own |= {"GLIBC_TUNABLES": tunables, "MIMALLOC_LARGE_OS_PAGES": "1"}
        return {**os.environ, **own}


def _failures(reports: list[Report]) -> list[Failure]:
    return [
        Failure(case=report.case, cell=report.cell, status=report.failure[0], detail=report.failure[1])
        for report in reports
        if report.failure
    ]
