import sys
from collections import OrderedDict

import numpy as np
import pytest

from dropbench.errors import InputError
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.oracle import outcome
from dropbench.workloads.graphs.readers.python_objects import graph_from_objects


def freed(graph):
    return set(graph.ids[outcome(graph).freed].tolist())


def test_the_freed_objects_are_those_that_cpython_frees():
    finalized = set()

    class Node:
        __slots__ = ("left", "right")

        def __init__(self, left=None, right=None):
            self.left, self.right = left, right

        def __del__(self):
            finalized.add(id(self))

    kept, shared = Node(Node()), Node()
    root = Node(Node(shared, kept), Node(shared, shared))
    del shared
    predicted = freed(graph_from_objects(root))
    del root
    assert predicted == finalized
    assert len(finalized) == 4


def test_an_isolated_graph_ignores_references_from_outside():
    child = []
    root = [child, child]
    assert freed(graph_from_objects(root)) == {id(root)}
    assert freed(graph_from_objects(root, isolated=True)) == {id(root), id(child)}


def test_a_root_may_hold_another():
    inner = [[]]
    assert len(freed(graph_from_objects(inner, [inner], inner))) == 3


def test_immortal_objects_are_persistent():
    graph = graph_from_objects([None, True, 7, ()], isolated=True)
    assert sorted(graph.counts) == [0, 0, 0, 0, 1]


def test_the_program_is_not_entered():
    root = [sys, vars(sys), dict, freed, len, sys._getframe()]
    graph = graph_from_objects(root, isolated=True)
    assert len(graph) == 7
    assert freed(graph) == {id(root)}


@pytest.mark.parametrize("mapping", [dict, OrderedDict])
def test_string_keys_are_objects(mapping):
    root = mapping({"key" + str(id(mapping)): []})
    assert {*map(id, root), *map(id, root.values())} < set(graph_from_objects(root).ids.tolist())


def test_objects_have_their_kinds_and_sizes_in_order_of_address():
    root = ("x" * 100, bytes(100), [], 1 << 80_000)
    graph = graph_from_objects(root)
    assert graph.ids.tolist() == sorted(map(id, [root, *root]))
    numbers = graph.ids.searchsorted([*map(id, root)])
    assert graph.tags[numbers].tolist() == [kinds.STRING, kinds.SCALAR_ARRAY, kinds.ARRAY, kinds.SCALAR_ARRAY]
    assert graph.sizes[numbers].tolist() == [(sys.getsizeof(each) + 7) & ~7 for each in root]


def test_a_chain_deeper_than_the_stack_is_read():
    root = []
    for _ in range(20_000):
        root = [root]
    assert len(freed(graph_from_objects(root))) == 20_001


def test_a_cycle_is_leaked():
    root = []
    root.append([root])
    assert outcome(graph_from_objects(root)).leaked == 2


def test_a_lone_leaf_is_a_graph():
    assert len(freed(graph_from_objects(object()))) == 1


@pytest.mark.parametrize("roots", [(), (sys,), ([], dict)])
def test_roots_that_are_no_data_are_refused(roots):
    with pytest.raises(InputError):
        graph_from_objects(*roots)


@pytest.mark.parametrize("dtype", [object, [("number", int), ("held", object)]])
@pytest.mark.parametrize("view", [lambda array: array, lambda array: array[:1]])
def test_a_numpy_array_holds_its_objects_and_a_view_holds_its_base(dtype, view):
    array = np.zeros((2, 3), dtype)
    cells = array["held"] if array.dtype.names else array
    for index in np.ndindex(2, 3):
        cells[index] = {index}
    expected = {id(array), *map(id, cells.flat)}
    root = [view(array)]
    del array, cells
    assert expected <= freed(graph_from_objects(root))


def test_a_closure_holds_what_it_captured_and_not_its_module():
    def wrap(inner, default):
        return lambda extra=default: inner

    chain, expected = None, set()
    for _ in range(50):
        chain = wrap(chain, [])
        expected |= {id(chain), id(chain.__defaults__[0])}
    graph = graph_from_objects(chain)
    assert expected <= freed(graph)
    assert id(globals()) not in graph.ids
