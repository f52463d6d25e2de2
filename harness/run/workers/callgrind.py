"""Instruction counts, by callgrind: virtual machines often have no hardware counters."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from dropbench.harness.host import is_x86
from dropbench.harness.run.workers.nursery import Nursery
from dropbench.harness.run.workers.supervisor import Supervisor, SurroundingsError, without
from dropbench.harness.run.workers.worker import Job, Surroundings
from dropbench.kernels.toolchain import cache
from dropbench.results.records import Place


def available() -> bool:
    return is_x86() and shutil.which("valgrind") is not None


def count(
    job: Job, environment: Mapping[str, str], keys: Mapping[Place, str]
) -> Iterator[tuple[int, dict[int, float]]]:
    """Each case, with the instructions of one sample of each cell. A cell that fails under valgrind has none.

    A count is repeatable, so it is cached under its key as soon as it is known, and equal cells are counted once.
    """
    entries = {place: cache.folder() / f"{key}.count" for place, key in keys.items()}
    wanted = {entry: place for place, entry in entries.items() if cache.read(entry) is None}.values()
    # Valgrind adds preloads of its own, so this worker cannot prove what the checking one did.
    job_left = job._replace(tasks=without(job.tasks, entries.keys() - wanted), surroundings=Surroundings())
    with tempfile.TemporaryDirectory(prefix="dropbench-callgrind-") as folder:
        launcher = ["valgrind", "--tool=callgrind", "--instr-atstart=no", f"--callgrind-out-file={folder}/%p"]
        # A valgrind that cannot run here costs only the counts.
        with closing(Nursery(environment, launcher)) as nursery, suppress(SurroundingsError):
            for report in Supervisor(job_left, nursery).reports():
                if report.result and (dump := Path(folder, report.result)).exists():
                    total = re.search(rb"^totals: (\d+)", dump.read_bytes(), re.MULTILINE)
                    cache.write(entries[report.case, report.cell], total[1] if total else b"")
    for task in job.tasks:
        totals = {cell: cache.read(entries[task.case, cell]) for cell in task.cells}
        yield task.case, {cell: int(total) / task.prepared.copies for cell, total in totals.items() if total}
