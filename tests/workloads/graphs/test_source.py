import pytest

from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.oracle import outcome
from dropbench.workloads.graphs.placement import spacers
from dropbench.workloads.graphs.readers.python_objects import graph_from_objects
from dropbench.workloads.graphs.readers.saved import save_graph
from dropbench.workloads.graphs.source import GraphSource, memory_to_measure
from dropbench.workloads.spec import Spec


def batch_of(spec):
    return GraphSource(Spec.parse(str(spec))).batch(1 << 14)


def test_a_graph_of_a_few_large_objects_is_not_copied_into_a_huge_heap(tmp_path):
    (blob := tmp_path / "blob.csv").write_text("parent,child,kind,size\nphoto,data,scalar-array,9000000\n")
    save_graph(graph_from_objects([0] * 100_000), zeros := tmp_path / "zeros.npz")
    assert len(batch_of(blob)) == 1
    assert 18e6 < memory_to_measure(batch_of(blob)) < 20e6
    assert memory_to_measure(batch_of(zeros)) < 40e6


def test_a_graph_of_a_few_small_objects_is_copied_until_there_are_enough():
    assert sum(map(len, batch_of("list:n=64"))) == pytest.approx(1 << 14, abs=64)


def test_the_elaborator_ships_small_with_its_gaps():
    source = GraphSource(Spec.parse("Elaborator"))
    assert source.path.stat().st_size < 2e6
    assert len(spacers(source.graph(), source.values["placement"])) > 0


@pytest.mark.parametrize("kind", [kinds.ARRAY, kinds.CLOSURE, kinds.TASK, kinds.REF])
def test_the_mix_frees_kinds_in_about_the_shares_that_the_elaborator_does(kind):
    mix, real = (GraphSource(Spec.parse(name)).graph() for name in ("mix", "elaborator"))
    shares = [(graph.tags[outcome(graph).freed] == kind).mean() for graph in (mix, real)]
    assert shares[0] == pytest.approx(shares[1], rel=0.5)
