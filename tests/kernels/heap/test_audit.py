
import pytest
from in_process import heap_of, trial

from dropbench import CellError, load_graph
from dropbench.kernels.catalog import builds
from dropbench.kernels.strategies import dfs
from dropbench.kernels.toolchain.build import compiled

# One loop, whose parameter chooses how it is broken.
BROKEN = """
from dropbench.kernels.objects import *
from dropbench.kernels.objects import free_small, tag

def drop(root, fault):
    if fault == 1 or not is_last_reference(root):
        return
    dead, pending = root, NULL
    while True:
        if fault == 2:
            release(dead)
        for child in children(dead):
            if fault == 3 and not is_scalar(child) and load(child) & 0xFFFFFFFF == 2:
                continue
            if decrement(child) or fault == 4 and not is_scalar(child) and load(child) & 0xFFFFFFFF == 1:
                pending = push(pending, child)
        if fault == 5 and dead == root:
            release(dead)
        if fault == 6 and tag(dead) == 254:
            free_small(dead)
        elif fault != 2:
            release(dead)
        if pending == NULL:
            return
        dead, pending = pop(pending)
"""


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    path = tmp_path_factory.mktemp("loops") / "broken.py"
    path.write_text(BROKEN)
    return path


@pytest.mark.parametrize(
    ("fault", "status"),
    [(1, "leak"), (2, "leak"), (3, "wrong count"), (4, "early free"), (5, "double free"), (6, "wrong finalizer")],
)
def test_a_broken_loop_is_caught(broken, fault, status):
    heap = heap_of(load_graph("mix:n=3000,surviving=0.1"))
    assert len(trial(f"{broken}:parameter=0", heap).check().freed)
    with pytest.raises(CellError) as error:
        trial(f"{broken}:parameter={fault}", heap).check()
    assert error.value.status == status


@pytest.mark.parametrize(("fault", "status"), [(1, "leak"), (5, "double free")])
def test_each_sample_counts_the_blocks_that_it_freed(broken, fault, status):
    with pytest.raises(CellError, match=status):
        trial(f"{broken}:parameter={fault}", heap_of(load_graph("tree:n=100"))).time_drop()


@pytest.mark.parametrize("allocator", ["flat", "malloc"])
@pytest.mark.parametrize(("fault", "status"), [(1, "leak"), (5, "double free")])
def test_the_timed_build_is_checked_apart_from_the_counting_one(broken, allocator, fault, status):
    heap = heap_of(load_graph("tree:n=100"), allocator)
    loop = trial(f"{broken}:parameter={fault}", heap)
    (right,) = compiled([builds.counting(dfs.__name__, allocator)])
    loop.strategy = loop.strategy._replace(code={**loop.strategy.code, "counting": right})
    with pytest.raises(CellError, match=status):
        loop.check()
    heap.close()
