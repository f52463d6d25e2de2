import pytest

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
