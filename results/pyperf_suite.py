"""A run as a pyperf suite: a benchmark per cell, and in it a pyperf run per worker."""

import io
from collections import Counter, defaultdict

import pyperf

from dropbench.results.folder import Run
from dropbench.results.outcomes import case_titles
from dropbench.results.records import Plan


def suite_json(run: Run) -> str | None:
    """None if no cell has a time, since pyperf has no empty suite."""
    names = _names(run.plan)
    runs: dict[tuple[int, int], list[pyperf.Run]] = defaultdict(list)
    for _, sound in run.sound_samples():
        for (case, cell), samples in sound.items():
            check = run.checks[case]
            metadata = {
                "name": names[case, cell],
                "unit": "second",
                "loops": 1,
                "hostname": check.host.name,
                "cpu_model_name": check.host.cpu,
                "dropbench_code_hash": check.code_hash,
            }
            seconds = [elapsed_ns / 1e9 for elapsed_ns in samples["elapsed_ns"]]
            runs[case, cell].append(pyperf.Run(seconds, metadata=metadata, collect_metadata=False))
    if not runs:
        return None
    text = io.StringIO()
    pyperf.BenchmarkSuite([pyperf.Benchmark(runs[cell]) for cell in sorted(runs)]).dump(text)
    return text.getvalue()


def _names(plan: Plan) -> dict[tuple[int, int], str]:
    """pyperf refuses a name that it has met, and labels may coincide, so a repeat is numbered."""
    names, seen = {}, Counter[str]()
    for number, (title, case) in enumerate(zip(case_titles(plan), plan.cases, strict=True)):
        for index, cell in enumerate(case.cells):
            seen[name := f"{title} | {cell.title}"] += 1
            names[number, index] = name if seen[name] == 1 else f"{name} #{seen[name]}"
    return names
