from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from in_process import heap_of, trial

from dropbench import load_graph
from dropbench.workloads.graphs.graph import assemble
from dropbench.workloads.graphs.oracle import outcome
from dropbench.workloads.graphs.replay import STRETCH_VISITS, replay_of


def as_if_captured(spec):
    graph = load_graph(spec)
    return replace(graph, addresses=64 * np.sort(np.random.default_rng(0).integers(len(graph), size=len(graph))))


def visits_by_call(graph):
    counts = np.abs(graph.counts).tolist()
    for root in graph.roots.tolist():
        visits = [root]
        for target in visits:
            counts[target] -= 1
            if counts[target] == 0:
                fields = graph.fields[graph.offsets[target] : graph.offsets[target + 1]]
                visits += fields[fields >= 0].tolist()
        yield visits


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spec", ["mix:n=3000", "dag:n=3000,cascade=40,surviving=0.2,persistent=0.1"])
def test_each_stretch_lists_just_the_objects_that_its_calls_decrement(spec, seed):
    graph = as_if_captured(f"{spec},seed={seed}")
    graph = replace(graph, roots=np.random.default_rng(seed).permutation(graph.roots))
    replay, expected = replay_of(graph, outcome(graph).freed, "captured"), list(visits_by_call(graph))
    assert replay.starts[[0, -1], 0].tolist() == [0, len(graph.roots)]
    assert len(replay.starts) > 5
    for (root, visit), (root_end, visit_end) in pairwise(replay.starts):
        calls = expected[root:root_end]
        assert sorted(replay.visits[visit:visit_end]) == sorted(each for call in calls for each in call)
        assert sum(map(len, calls[:-1])) < STRETCH_VISITS


def test_objects_that_took_a_block_over_are_packed_with_the_others_of_their_call():
    """Three calls each free a pair, and the pairs had the same two blocks."""
    addresses = np.array([100, 100, 100, 900, 900, 900])
    graph = assemble(0, [1, 1, 1, 0, 0, 0], [3, 4, 5], [0, 1, 2], addresses=addresses)
    freed = outcome(graph).freed
    assert replay_of(graph, freed, "captured").ranks.tolist() == [0, 2, 4, 1, 3, 5]
    assert replay_of(graph, freed, "sequential").ranks.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("allocator", ["flat", "malloc"])
@pytest.mark.parametrize("strategy", ["dfs", "recycle", "floor"])
def test_a_drop_in_stretches_frees_all_that_it_should(allocator, strategy):
    """A sample that leaves a wrong count or a block behind gives no time."""
    heap = heap_of(as_if_captured("mix:n=8000"), allocator, "captured")
    assert len(heap.image.starts) > 40
    assert trial(strategy, heap).time_drop() > 0
