"""From the ledgers of the two runs to the parts of a profile."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from dropbench.errors import InputError
from dropbench.kernels.profiler.capture import graph_of
from dropbench.kernels.profiler.code import Activity, Code
from dropbench.kernels.profiler.layout import STEP_MASK, Place, Step
from dropbench.kernels.profiler.ledger import Ledger, Trace, Words
from dropbench.results.profile import Caller, Capture, References, SizeClass
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.readers.saved import save_graph

MOST_CALLERS = 20
_FREED = [Step.FREED, Step.FREED_ATOMIC]


class Symbols:
    """Reads each file of code once."""

    def __init__(self) -> None:
        self._files: dict[Path, Code | None] = {}

    def code_in(self, path: Path) -> Code | None:
        """None for code that is in no file, such as the kernel's, or in one that the command has removed."""
        if path not in self._files:
            self._files[path] = None
            with suppress(OSError, InputError):
                self._files[path] = Code(path)
        return self._files[path]


def cpu_ns_by_activity(ledger: Ledger, symbols: Symbols) -> Counter[Activity]:
    spent: Counter[Activity] = Counter()
    for path, rows in ledger.places().items():
        if code := symbols.code_in(path):
            for function, cpu_ns in zip(code.functions_at(rows[:, Place.KEY]), rows[:, Place.CPU_NS], strict=True):
                if function in code.activities:
                    spent[code.activities[function]] += int(cpu_ns)
    return spent


def size_classes(ledger: Ledger) -> list[SizeClass]:
    all_cycles = _all_cycles(ledger)
    return [
        SizeClass(
            least=1 << bits >> 1,
            most=(1 << bits) - 1,
            calls=calls,
            objects=objects,
            time_share=max(cycles, 0) / all_cycles,
        )
        for bits, (calls, objects, cycles) in enumerate(ledger.sizes().tolist())
        if calls
    ]


def costliest_callers(ledger: Ledger, symbols: Symbols) -> list[Caller]:
    places: dict[str, list[Words]] = defaultdict(list)
    for path, rows in ledger.places().items():
        if code := symbols.code_in(path):
            # A call returns to the next instruction, which may lie in the next function.
            for function, row in zip(code.functions_at(rows[:, Place.KEY] - 1), rows, strict=True):
                is_nested = code.activities.get(function) == "loop"
                places["the release of a task or promise" if is_nested else code.name(function)].append(row)
        else:
            places["unknown code"] += list(rows)
    all_cycles, callers = _all_cycles(ledger), []
    for name, own in places.items():
        total, largest = np.sum(own, axis=0).tolist(), int(max(row[Place.LARGEST] for row in own))
        share = max(total[Place.CYCLES], 0) / all_cycles
        callers.append(
            Caller(name=name, calls=total[Place.CALLS], objects=total[Place.OBJECTS], largest=largest, time_share=share)
        )
    return sorted(callers, key=lambda caller: caller.time_share, reverse=True)[:MOST_CALLERS]


def kinds_freed(ledger: Ledger) -> dict[str, int]:
    """The commonest first."""
    by_tag = ledger.steps()[:, _FREED].sum(axis=(0, 1))
    by_tag[kinds.CONSTRUCTOR] = by_tag[: kinds.LAST_CONSTRUCTOR + 1].sum()
    counts = Counter({name: int(by_tag[kind.tag]) for name, kind in kinds.KINDS.items() if by_tag[kind.tag]})
    return dict(counts.most_common())


def references(ledger: Ledger, *, of_roots: bool) -> References:
    by_step = ledger.steps()[int(of_roots)].sum(axis=1).tolist()
    return References(
        scalar=by_step[Step.SCALAR],
        freed=by_step[Step.FREED],
        freed_atomic=by_step[Step.FREED_ATOMIC],
        surviving=by_step[Step.KEPT],
        surviving_atomic=by_step[Step.KEPT_ATOMIC],
        persistent=by_step[Step.PERSISTENT],
    )


def save_capture(traces: Sequence[Trace], path: Path) -> Capture:
    entries = np.concatenate([trace.entries for trace in traces])
    save_graph(graph := graph_of(entries), path)
    return Capture(
        calls=len(graph.roots),
        objects=len(graph),
        objects_freed=int(np.isin(entries[:, 0] & STEP_MASK, _FREED).sum()),
        calls_cut=sum(trace.is_cut for trace in traces),
    )


def _all_cycles(ledger: Ledger) -> int:
    """The clock's own cost is taken off each call, so a class of very short calls can come out below zero."""
    return max(int(ledger.sizes()[:, 2].clip(0).sum()), 1)
