"""The gate's process, which a wrong loop may crash. It notes each heap in a file before it tries it."""

import os
import pickle
import resource
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dropbench.errors import CellError
from dropbench.kernels.audit_layout import Audit
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.gate.heaps import SHORT_CHAIN, STICKY, GateHeap, gate_heaps
from dropbench.kernels.gate.traps import BaitedHeap, FencedHeap
from dropbench.kernels.heap.audit import auditor_of
from dropbench.kernels.heap.image import Image
from dropbench.kernels.heap.recycling import check_recycling
from dropbench.kernels.heap.trial import Trial
from dropbench.kernels.toolchain.load import Library
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import Graph

STACK_BYTES = 8 << 20  # What Lean gives a thread.
CPU_LIMIT_S, CPU_LIMIT_PER_OBJECT_S = 2, 1e-4  # For one heap. A right loop needs a hundredth of that.


class Exam(NamedTuple):
    strategy: Strategy
    driver: Path
    audit_code: Path
    prefix_bytes: int
    sticky: bool
    progress: Path


class Progress(NamedTuple):
    heap: int | None = None  # Its place among the gate's heaps.
    is_longer: bool = False
    failure: tuple[str, str] | None = None
    passed: bool = False


def _image(graph: Graph, heap: GateHeap) -> Image:
    image = Image.of([graph], heap.placement, 0)
    if not heap.sticky:
        return image
    stuck = graph.counts == 0
    of_tasks = graph.fields[graph.tags[graph.owners] == kinds.TASK]
    stuck[of_tasks[of_tasks >= 0]] = False  # A loop may hand a task to Lean's runtime, which then answers for them.
    counts, final_counts = graph.counts.copy(), image.final_counts.copy()
    counts[stuck] = final_counts[stuck] = np.resize(STICKY, stuck.sum())
    return replace(image, counts=counts, final_counts=final_counts)


def _allow_cpu_time(objects: int) -> None:
    """The signal ends the process. Its clock stands still while the process is stopped, or waits for a core."""
    signal.setitimer(signal.ITIMER_PROF, CPU_LIMIT_S + CPU_LIMIT_PER_OBJECT_S * objects)


def _take(exam: Exam) -> None:
    driver, auditor = Library(exam.driver), auditor_of(exam.audit_code)
    strategy, progress = exam.strategy, Progress()

    def note(new: Progress) -> None:
        nonlocal progress
        progress = new
        exam.progress.write_bytes(pickle.dumps(tuple(progress)))

    def lowest_stack(graph: Graph, heap: GateHeap) -> int:
        built = (FencedHeap if heap.fenced else BaitedHeap)(_image(graph, heap), driver, exam.prefix_bytes)
        _allow_cpu_time(len(graph))
        auditor.words[Audit.LOWEST_STACK] = sys.maxsize
        trial = Trial(strategy, built, exam.audit_code)
        trial.check_drop()
        if not heap.fenced:
            trial.time_drop()  # The allocator's books then show memory that the loop took for itself, and lost.
        built.close()
        signal.setitimer(signal.ITIMER_PROF, 0)
        return int(auditor.words[Audit.LOWEST_STACK])

    try:
        usual = None
        for number, heap in enumerate(gate_heaps(sticky=exam.sticky)):
            note(Progress(number))
            lowest = lowest_stack(heap.make(), heap)
            usual = usual or lowest
            if heap.longer and usual - lowest >= SHORT_CHAIN:
                note(Progress(number, is_longer=True))
                lowest_stack(heap.longer(), heap)
        if strategy.recycles:
            note(Progress())
            _allow_cpu_time(100_000)
            check_recycling(strategy.code["ledger"])
        note(Progress(passed=True))
    except CellError as error:
        note(progress._replace(failure=(error.status, error.detail)))


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    threading.stack_size(STACK_BYTES)
    _take(pickle.load(sys.stdin.buffer))
    os._exit(0)
