"""Instruction counts, by callgrind: virtual machines often have no hardware counters."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from dropbench.harness.host import is_x86
from dropbench.harness.run.supervisor import supervise
from dropbench.harness.run.worker import Job, Task
from dropbench.kernels.toolchain import cache


def available() -> bool:
    return is_x86() and shutil.which("valgrind") is not None


def count(
    tasks: list[Task], keys: Mapping[int, Mapping[int, str]], environment: Mapping[str, str]
) -> dict[tuple[int, int], dict[str, float]]:
    """The instructions of one sample of each cell that has a key. A cell that fails under valgrind has none.

    A count is repeatable, so it is cached under its key, and equal cells are counted once.
    """
    entries = {(case, cell): cache.folder() / f"{key}.count" for case in keys for cell, key in keys[case].items()}
    wanted = {entry: place for place, entry in entries.items() if cache.read(entry) is None}.values()
    tasks = [task._replace(cells=tuple(cell for case, cell in wanted if case == task.case)) for task in tasks]
    copies = {task.case: task.prepared.copies for task in tasks}
    with tempfile.TemporaryDirectory(prefix="dropbench-callgrind-") as folder:
        launcher = ["valgrind", "--tool=callgrind", "--instr-atstart=no", f"--callgrind-out-file={folder}/%p"]
        job = Job("count", [task for task in tasks if task.cells])
        for report in supervise(job, environment, launcher):
            if report.result and (dump := Path(folder, report.result)).exists():
                total = re.search(rb"^totals: (\d+)", dump.read_bytes(), re.MULTILINE)
                cache.write(entries[report.case, report.cell], total[1] if total else b"")
    totals = {place: cache.read(entry) for place, entry in entries.items()}
    return {place: {"instructions": int(total) / copies[place[0]]} for place, total in totals.items() if total}
