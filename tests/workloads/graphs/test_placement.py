import numpy as np
import pytest

from dropbench.workloads.graphs import placement
from dropbench.workloads.graphs.graph import assemble, join
from dropbench.workloads.graphs.placement import spacers


def leaves_at(addresses):
    return assemble(0, [0] * len(addresses), [], range(len(addresses)), sizes=24, addresses=np.array(addresses))


def gaps(graph):
    return np.bincount(spacers(graph, "captured"), minlength=len(graph)).tolist()


@pytest.mark.parametrize("stride", [24, 32, 48])
def test_a_gap_is_filled_by_as_many_blocks_as_it_had_room_for(stride):
    graph = leaves_at(stride * np.array([10, 11, 14, 14, 16, 1 << 30]))
    assert gaps(graph) == [0, 2, 1, 0, 4096 // stride, 0]
    assert gaps(join([graph, graph])) == 2 * gaps(graph)
    assert not len(spacers(graph, "sequential"))


def test_the_widest_gaps_give_way_when_there_are_too_many_spacers(monkeypatch):
    monkeypatch.setattr(placement, "MOST_SPACERS", 20)
    _, narrow, wide, _ = gaps(leaves_at([0, 24, 24 * 4, 24 * 100]))
    assert narrow == 2 < wide <= 18
