import resource

import numpy as np
import pytest
from in_process import heap_of, trial

from dropbench import load_graph
from dropbench.kernels.toolchain.load import on_kernel_thread
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.catalog import GENERATORS
from dropbench.workloads.graphs.graph import assemble
from dropbench.workloads.graphs.source import GraphSource, shape_of
from dropbench.workloads.spec import Spec


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.parametrize("n", [1, 2, 3, 100, 5000])
def test_a_generator_makes_a_sound_graph_of_about_the_size_asked(name, n):
    graph = load_graph(f"{name}:n={n}")
    graph.check()
    assert n <= len(graph) <= n + 1


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generator_gives_the_shares_asked(name):
    graph = load_graph(f"{name}:n=10000,cascade=50,surviving=20%,persistent=0.1,atomic=0.5")
    graph.check()
    shape = shape_of(graph)
    assert shape["persistent"] == 1000
    assert shape["survivors"] == pytest.approx(3000, abs=120)
    assert shape["atomic"] == pytest.approx(4500, abs=250)
    assert shape["roots"] >= shape["freed"] / 50


@pytest.mark.parametrize("name", ["dag", "mix"])
def test_the_seed_alone_decides_a_graph(name):
    first, again, other = (load_graph(f"{name}:n=500,seed={seed}").fingerprint() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("arity", [1, 2, 3, 255, 256, 5000])
def test_a_tree_of_any_arity_is_built_children_first(arity):
    graph = load_graph(f"tree:n=2000,arity={arity}")
    assert (graph.fields < graph.owners).all()
    assert graph.widths.max() == min(max(arity, 2), 1999)
    assert (graph.tags[-1] == kinds.ARRAY) == (arity > 255)


def test_the_mix_has_every_kind_in_the_elaborators_cascades():
    graph = load_graph("mix:n=100K")
    assert set(graph.tags) == {kind.tag for kind in kinds.KINDS.values()}
    atomic = graph.counts[graph.roots] < 0
    sizes = np.diff(graph.roots[~atomic])
    assert 0.53 <= atomic.mean() <= 0.59
    assert 0.75 <= (sizes == 1).mean() <= 0.77
    assert 0.98 <= (sizes <= 15).mean() <= 0.99


def test_a_small_heap_is_batched_from_variants():
    copies = GraphSource(Spec.parse("dag:n=20")).batch(16384)
    assert sum(map(len, copies)) >= 16384
    assert len({copy.fingerprint() for copy in copies}) > 200


def test_placements_differ_in_how_far_neighbours_lie():
    graph = load_graph("list:n=64K")
    steps = {
        placement: np.abs(np.diff(heap_of(graph, placement=placement).addresses))
        for placement in ("sequential", "aged", "shuffled")
    }
    assert np.median(steps["sequential"]) == 24
    assert 4096 < np.median(steps["aged"]) < np.quantile(steps["aged"], 0.95) < 65536
    assert np.median(steps["shuffled"]) > 4 * 65536


def test_flat_blocks_of_every_size_class_are_apart():
    sizes = np.unique(np.geomspace(24, 1 << 20, 400).astype(int) & ~7).repeat(3)
    graph = assemble(kinds.SCALAR_ARRAY, np.zeros(len(sizes)), [], range(len(sizes)), sizes=sizes)
    addresses = heap_of(graph).addresses
    order = np.argsort(addresses)
    assert (np.diff(addresses[order]) >= sizes[order][:-1]).all()


def test_a_real_heap_is_placed_alike_whatever_order_freed_it_last():
    heap = heap_of(load_graph("tree:n=20K"), "malloc")
    placements = []
    for strategy in ("dfs", "deque", "prefetch", "stackless"):
        trial(strategy, heap).time_drop()
        heap.restore()
        placements.append(np.argsort(heap.addresses))
        assert (np.diff(np.sort(heap.addresses)) == 48).mean() > 0.99
    heap.close()
    assert all(np.array_equal(placement, placements[0]) for placement in placements)


def test_a_real_heap_takes_no_block_from_the_free_lists_of_the_last_drop():
    large, small = heap_of(load_graph("list:n=64K"), "malloc"), heap_of(load_graph("list:n=4K"), "malloc", "sequential")
    trial("dfs", large).time_drop()
    small.restore()
    small.close()
    assert (np.diff(small.addresses) == 48).mean() > 0.95


def test_the_timed_region_takes_no_page_fault():
    heap = heap_of(load_graph("mix:n=200K"))
    loop = trial("deque", heap)
    loop.time_drop()
    heap.restore()

    def faults():
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        heap.drop()
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    assert on_kernel_thread(faults) <= 2  # The heap spans some 2,000 pages. Python itself may touch a new one.


@pytest.mark.parametrize("allocator", ["flat", "malloc"])
def test_churn_rebuilds_from_the_blocks_that_the_strategy_freed(allocator):
    def jumps(strategy):
        heap = heap_of(load_graph("tree:n=4K"), allocator, "sequential", bystanders=True)
        phases = trial(strategy, heap).time_churn()
        heap.close()
        assert set(phases) == {"build_ns", "walk_ns", "drop_ns"}
        return (np.abs(np.diff(heap.addresses[: heap.image.objects])) > 4096).mean()

    assert jumps("deque") > max(0.2, 3 * jumps("dfs"))


@pytest.mark.parametrize("allocator", ["flat", "malloc"])
def test_churn_leaves_survivors_of_every_count_as_the_oracle_says(allocator):
    heap = heap_of(load_graph("mix:n=5K,surviving=.1,persistent=.1,atomic=.3"), allocator, bystanders=True)
    loop = trial("adaptive", heap)
    assert all(loop.time_churn()["drop_ns"] > 0 for _ in range(2))
    assert len(loop.check().freed) == heap.image.freed[: heap.image.objects].sum()
    heap.close()
