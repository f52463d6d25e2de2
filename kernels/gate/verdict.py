"""Whether a strategy may leave the harness, by an export or into a real Lean program."""

import os
import pickle
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from dropbench.errors import InputError
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.gate import exam
from dropbench.kernels.gate.exam import Exam, Progress
from dropbench.kernels.gate.heaps import LONG_CHAIN, gate_heaps
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.build import compiled
from dropbench.workloads.graphs.readers.saved import save_graph

PATIENCE_S = 120  # For a loop that waits for ever, and so meets no limit on CPU time. Only waking seconds count.


class Rejected(InputError):
    """`status` is what a cell's row would say, and `detail` names the heap that shows it."""

    def __init__(self, title: str, status: str, detail: str) -> None:
        super().__init__(f"{title} is not safe to run in Lean ({status}): {detail}")
        self.title, self.status, self.detail = title, status, detail

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return Rejected, (self.title, self.status, self.detail)


def require(strategy: Strategy, title: str, allocator: str = "malloc", sticky: bool = False) -> None:
    """Raise Rejected unless the strategy passes every heap of the gate on a real allocator. A pass is cached."""
    if strategy.is_lean:
        return
    if strategy.is_bound:
        raise InputError(f"{title} is a yardstick, and cannot free a program's objects; choose a strategy")
    wanted = builds.driver(allocator, times=False), builds.AUDIT, *builds.of_strategy(strategy, allocator).values()
    driver, audit_code, *_ = compiled(wanted)
    strategy, on = builds.built(strategy, allocator), allocator_of(allocator)
    code = [cache.read(entry) or b"" for entry in strategy.code.values()]
    lean = find_lean().identity if strategy.runtime else ""
    facts = strategy.library, strategy.symbol, strategy.parameter, on.prefix_bytes, sticky, lean
    entry = cache.folder() / f"{cache.key(*code, repr(facts))}.passed"
    if cache.read(entry) is not None:
        return
    with tempfile.TemporaryDirectory(prefix="dropbench-gate-") as folder:
        job = Exam(strategy, driver, audit_code, on.prefix_bytes, sticky, Path(folder, "progress"))
        status, last_words = _run(job, [*on.preloads(), *strategy.preloads])
        if not job.progress.exists():
            raise InputError(f"the process that checks {title} did not start: {last_words}")
        progress = Progress(*pickle.loads(job.progress.read_bytes()))
    if not progress.passed:
        cause, detail = progress.failure or _end_of(status, last_words, progress)
        raise Rejected(title, cause, _with_heap(detail, progress, allocator, sticky=sticky))
    cache.write(entry, b"")


def _run(job: Exam, preloads: list[str]) -> tuple[int | None, str]:
    """Gives the exit status, or None if the process had to be ended, and the last line that it wrote."""
    own = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1", "LD_PRELOAD": " ".join(preloads)}
    command = [sys.executable, "-P", "-c", f"from {exam.__name__} import main; main()"]
    files = [job.progress.with_name(name) for name in ("job", "log")]
    files[0].write_bytes(pickle.dumps(job))
    with files[0].open("rb") as given, files[1].open("wb") as log:
        process = subprocess.Popen(command, stdin=given, stdout=log, stderr=log, env=os.environ | own)
    try:
        for _ in range(PATIENCE_S):
            try:
                status = process.wait(timeout=1)
            except subprocess.TimeoutExpired:
                continue
            return status, files[1].read_text(errors="replace").strip().rpartition("\n")[2]
        return None, ""
    finally:
        process.kill()
        process.wait()


def _end_of(status: int | None, last_words: str, progress: Progress) -> tuple[str, str]:
    if status is None or status == -signal.SIGPROF:
        return "timeout", "it did not finish"
    if -status in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        raise InputError(f"the check of the loop was ended from outside ({signal.strsignal(-status)}); try again")
    if progress.is_longer and status in (-signal.SIGSEGV, -signal.SIGBUS):
        return "stack overflow", f"a depth of {LONG_CHAIN:,} needs more than a thread's {exam.STACK_BYTES >> 20} MiB"
    if status < 0:
        return "crash", ": ".join(filter(None, [signal.strsignal(-status), last_words]))
    return "error", last_words or f"it ended its process with status {status}"


def _with_heap(detail: str, progress: Progress, allocator: str, *, sticky: bool) -> str:
    """Name the heap, and save it as a workload. A workload has no sticky counts, and no fences."""
    if progress.heap is None:
        return f"{detail}, in the test of recycling"
    heap = list(gate_heaps(sticky=sticky))[progress.heap]
    if heap.sticky:
        return f"{detail}, on the heap of {heap.name}; leave a count alone if, unsigned, it is at most 0xA0000000"
    if heap.fenced:
        return f"{detail}, on the heap of {heap.name}; read nothing past an object's last field"
    graph = heap.longer() if progress.is_longer and heap.longer else heap.make()
    path = cache.folder() / f"heap_{graph.fingerprint()}.npz"
    save_graph(graph, path)
    options = shlex.join(["-w", f"{path}:placement={heap.placement}", "-a", allocator])
    return f"{detail}, on the heap of {heap.name}; to see it, use `dropbench run` with {options}"
