import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from in_process import heap_of, trial
from loops import Broken, in_c, in_python

from dropbench import CellError, load_graph
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.gate.heaps import gate_heaps
from dropbench.kernels.gate.verdict import Rejected, require
from dropbench.workloads.graphs import kinds
from dropbench.workloads.spec import Spec


def rejection(spec, **options):
    try:
        require(resolve(Spec.parse(spec)), "the loop", **options)
    except Rejected as rejected:
        return rejected
    return None


def test_the_heaps_hold_every_kind_with_every_sort_of_count_at_the_root_and_below():
    seen = set()
    for heap in gate_heaps(sticky=False):
        graph = heap.make()
        graph.check()
        for place, objects in (("root", graph.roots), ("below", graph.fields[graph.fields >= 0])):
            pairs = zip(graph.tags[objects].tolist(), np.clip(graph.counts[objects], -2, 2).tolist(), strict=True)
            seen |= {(place, *pair) for pair in set(pairs)}
    tags = [kind.tag for kind in kinds.KINDS.values()]
    assert seen >= {(place, tag, count) for place in ("root", "below") for tag in tags for count in range(-2, 3)}


def test_sticky_counts_are_asked_for_only_where_lean_has_them_and_a_pass_is_remembered(monkeypatch):
    assert rejection(in_python(Broken.UNSTICKS)) is None
    assert "sticky counts" in rejection(in_python(Broken.UNSTICKS), sticky=True).detail
    monkeypatch.setattr(subprocess, "Popen", None)
    assert rejection(in_python(Broken.UNSTICKS)) is None


def test_a_rejection_names_a_heap_on_which_run_fails_alike():
    loop = in_python(Broken.KNOWS_NO_THUNKS)
    rejected = rejection(loop)
    assert rejected.status == "leak"
    _, workload, _, allocator = shlex.split(rejected.detail.partition("run` with ")[2])
    with pytest.raises(CellError, match="leak"):
        trial(loop, heap_of(load_graph(workload), allocator)).check()


def test_reading_past_the_last_field_is_never_harmless():
    assert rejection(in_python(Broken.READS_ONE_FIELD_MORE)).status == "crash"


def test_a_read_past_an_object_is_refused_even_if_it_changes_nothing():
    rejected = rejection(in_python(Broken.PEEKS_PAST_THE_END))
    assert rejected.status == "crash"
    assert "read nothing past an object's last field" in rejected.detail


@pytest.mark.needs("cc")
def test_a_loop_that_loses_memory_of_its_own_is_refused():
    rejected = rejection(in_c(symbol="forgets_its_stack"))
    assert (rejected.status, "allocator's books" in rejected.detail) == ("leak", True)


@pytest.mark.needs("cc")
@pytest.mark.parametrize(("symbol", "status"), [("crashes", "crash"), ("exits", "error")])
def test_a_loop_that_ends_its_process_does_not_pass(symbol, status):
    assert rejection(in_c(symbol=symbol)).status == status


def test_recursion_is_refused_for_the_depth_that_overflows():
    rejected = rejection("recursive")
    assert rejected.status == "stack overflow"
    assert "a chain through each first field" in rejected.detail


@pytest.mark.needs("cc", "lean")
def test_the_loop_to_copy_passes_with_sticky_counts():
    assert rejection("plain-c", sticky=True) is None


SOME_MUTANTS = """
from checks.mutants import python_mutants, verdicts
wanted = ("plain", "swap `if not is_last", "swap `for child")
mutants = [each for each in python_mutants() if each.strategy == "dfs" and any(part in str(each) for part in wanted)]
for mutant, verdict in zip(mutants, verdicts(mutants)):
    print(mutant.kind, verdict)
"""


def test_mutants_of_dfs_are_rejected_unless_they_are_right():
    """They are judged in forks, so in a process that has no threads."""
    benchmarks = Path(__file__).parents[3] / "benchmarks"
    ran = subprocess.run([sys.executable, "-c", SOME_MUTANTS], cwd=benchmarks, capture_output=True, text=True)
    assert re.findall(".+", ran.stdout) == ["swap accepted", "swap leak", "plain not atomic"], ran.stderr
