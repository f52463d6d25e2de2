import numpy as np
import pytest
from freeing_model import Model, graphs
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import OURS, heap_of, trial

from dropbench import load_graph
from dropbench.kernels.catalog.strategies import STRATEGIES
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.catalog import GENERATORS
from dropbench.workloads.graphs.graph import SCALAR, assemble
from dropbench.workloads.graphs.oracle import outcome

ORDERED = [name for name in OURS if not STRATEGIES[name].is_bound]


def spec_of(strategy, capacity):
    return f"{strategy}:capacity={capacity}" if "capacity" in STRATEGIES[strategy].keys else strategy


def array_of_leaves(width):
    return assemble([0] * width + [kinds.ARRAY], [0] * width + [width], range(width), [width])


@pytest.mark.parametrize("strategy", ORDERED)
@settings(max_examples=60)
@given(graph=graphs(), capacity=st.sampled_from([1, 2, 3, 7, 31, 32, 33, 65536]))
def test_the_order_and_the_counts_left_are_the_models(strategy, graph, capacity):
    model, heap = Model(graph, strategy, capacity), heap_of(graph)
    trace = trial(spec_of(strategy, capacity), heap).check()
    assert trace.freed.tolist() == model.order
    assert trace.events["overflows"] == model.overflows
    trial(spec_of(strategy, capacity), heap).time_drop()
    survivors = np.setdiff1d(np.arange(len(graph)), model.order)
    assert heap.headers(survivors).astype(np.int32).tolist() == [model.counts[each] for each in survivors]


@settings(max_examples=150)
@given(graph=graphs())
def test_the_oracle_finds_by_tracing_what_counting_frees(graph):
    model, expected = Model(graph, "dfs"), outcome(graph)
    assert np.flatnonzero(expected.freed).tolist() == sorted(model.order)
    assert expected.counts[~expected.freed].tolist() == np.array(model.counts)[~expected.freed].tolist()


@pytest.mark.parametrize("allocator", ["flat", "malloc"])
@settings(max_examples=15)
@given(graph=graphs())
def test_every_loop_frees_the_oracles_set_on_every_allocator(allocator, graph):
    heap = heap_of(graph, allocator)
    for strategy in OURS:
        loop = trial(strategy, heap)
        freed = loop.check().freed
        assert sorted(freed) == np.flatnonzero(outcome(graph).freed).tolist()
        assert loop.time_drop() > 0
    heap.close()


@pytest.mark.parametrize(("width", "overflows"), [(30, 0), (31, 0), (32, 1), (33, 2)])
def test_a_ring_of_32_holds_31(width, overflows):
    trace = trial("deque", heap_of(array_of_leaves(width))).check()
    assert trace.freed.tolist() == [width, *range(min(width, 31)), *range(width - 1, 30, -1)]
    assert (trace.events["overflows"], trace.events["peak_ring"]) == (overflows, min(width, 31))


def test_a_ring_of_one_gives_the_order_of_dfs():
    heap = heap_of(load_graph("mix:n=3000"))
    assert trial("deque:capacity=1", heap).check().freed.tolist() == trial("dfs", heap).check().freed.tolist()


@pytest.mark.parametrize("strategy", ORDERED)
def test_a_child_held_twice_by_one_parent_is_freed_once(strategy):
    graph = assemble([0, 0], [1, 3], [SCALAR, 0, SCALAR, 0], [1])
    assert sorted(trial(strategy, heap_of(graph)).check().freed) == [0, 1]


@pytest.mark.parametrize("workload", GENERATORS)
@pytest.mark.parametrize("allocator", ["flat", "malloc"])
def test_adaptive_prefetches_a_scattered_heap_of_any_kinds_and_counts(workload, allocator):
    graph = load_graph(f"{workload}:n=40K,surviving=0.1,persistent=0.1,atomic=0.2")
    heap = heap_of(graph, allocator)
    trace = trial("adaptive", heap).check()
    heap.close()
    assert len(trace.freed) == outcome(graph).freed.sum()
    assert (trace.events["prefetches"] > 0) == (workload != "list")


@pytest.mark.parametrize("workload", ["wide", "list", "tree", "tree:arity=100", "dag"])
def test_adaptive_keeps_the_order_of_dfs_on_an_orderly_heap(workload):
    heap = heap_of(load_graph(workload), placement="sequential")
    assert np.array_equal(trial("adaptive", heap).check().freed, trial("dfs", heap).check().freed)


@pytest.mark.parametrize("strategy", ["deque", "prefetch"])
def test_the_largest_ring_survives_a_hundred_nested_tasks(strategy):
    chain = assemble([kinds.TASK] * 100, [1] * 100, [SCALAR, *range(99)], [99])
    assert trial(f"{strategy}:capacity=64K", heap_of(chain)).check().freed.tolist() == list(range(100))


def test_the_floor_does_just_the_decrements_of_dfs():
    heap = heap_of(load_graph("mix:n=5000,surviving=0.2"))
    floor, dfs = (trial(name, heap).check().events for name in ("floor", "dfs"))
    assert (floor["decrements"], floor["atomic_decrements"]) == (dfs["decrements"], dfs["atomic_decrements"])
    assert floor["pushes"] == 0
