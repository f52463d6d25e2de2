import pytest
from in_process import heap_of, trial
from loops import Broken, in_c, in_python
from runs import QUICK_OPTIONS, statuses

import dropbench
from dropbench import CellError, load_graph
from dropbench.kernels.catalog import builds
from dropbench.kernels.toolchain.build import compiled

LOOPS = [(in_python, "flat"), (in_python, "malloc"), pytest.param(in_c, "malloc", marks=pytest.mark.needs("cc"))]


def status_of(spec, workload, allocator="flat"):
    heap = heap_of(load_graph(workload), allocator)
    try:
        trial(spec, heap).check()
    except CellError as error:
        return error.status
    finally:
        heap.close()
    return "ok"


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (0, "ok"),
        (Broken.FREES_NOTHING, "leak"),
        (Broken.RELEASES_FIRST, "leak"),
        (Broken.SKIPS_SHARED, "wrong count"),
        (Broken.FREES_SHARED, "early free"),
        (Broken.FREES_THE_ROOT_TWICE, "double free"),
        (Broken.SKIPS_FINALIZERS, "wrong finalizer"),
        (Broken.WRITES_TO_RELEASED, "use after free"),
    ],
)
def test_a_broken_loop_is_caught(fault, status):
    assert status_of(in_python(fault), "mix:n=3000,surviving=0.1") == status


@pytest.mark.parametrize(("loop", "allocator"), LOOPS)
def test_the_header_of_a_freed_array_is_destroyed(loop, allocator):
    assert status_of(loop(), "wide:n=500", allocator) == "ok"
    assert status_of(loop(Broken.RELEASES_FIRST), "wide:n=500", allocator) == "leak"


@pytest.mark.parametrize("allocator", ["flat", "malloc"])
@pytest.mark.parametrize("workload", ["wide:n=500", "list:n=50"])
def test_the_fields_of_a_freed_object_are_destroyed(workload, allocator):
    assert status_of(in_python(Broken.READS_RELEASED_FIELDS), workload, allocator) == "leak"


def test_a_program_destroys_the_blocks_that_it_frees_too(tmp_path):
    loops = [f"{in_python()},label=right", f"{in_python(Broken.READS_RELEASED_FIELDS)},label=wrong"]
    table = dropbench.run("binary-trees:arg=4", loops, allocator="flat,malloc", out=tmp_path, **QUICK_OPTIONS)
    assert [statuses(rows) for _, rows in table.groupby("allocator")] == [{"right": "ok", "wrong": "leak"}] * 2


@pytest.mark.parametrize(("loop", "allocator"), LOOPS)
@pytest.mark.parametrize(
    ("fault", "status"), [(Broken.PLAIN_AT_ANY_COUNT, "not atomic"), (Broken.PLAIN_AT_MINUS_ONE, "ok")]
)
def test_a_shared_count_needs_an_atomic_unless_it_is_the_last_reference(loop, allocator, fault, status):
    assert status_of(loop(fault), "dag:n=300,atomic=1", allocator) == status


def test_a_loop_is_held_only_to_the_counts_that_its_workload_has():
    assert status_of(in_python(Broken.PLAIN_AT_ANY_COUNT), "tree:n=300,atomic=1") == "ok"


@pytest.mark.parametrize("fault", [Broken.IGNORES_THE_ATOMICS_RESULT, Broken.READS_THE_COUNT_AGAIN])
def test_a_loop_that_would_lose_a_race_loses_it_every_time(fault):
    assert status_of(in_python(fault), "dag:n=300,atomic=1,surviving=0.1") == "not atomic"


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (Broken.FREES_NOTHING, "leak"),
        (Broken.FREES_THE_ROOT_TWICE, "double free"),
        (Broken.SKIPS_SHARED, "wrong count"),
    ],
)
def test_each_sample_is_verified(fault, status):
    workload = "tree:n=100,surviving=0.1" if status == "wrong count" else "tree:n=100"
    with pytest.raises(CellError, match=status):
        trial(in_python(fault), heap_of(load_graph(workload))).time_drop()


@pytest.mark.parametrize("allocator", ["flat", "malloc"])
@pytest.mark.parametrize(
    ("fault", "status"), [(Broken.FREES_NOTHING, "leak"), (Broken.FREES_THE_ROOT_TWICE, "double free")]
)
def test_the_timed_build_is_checked_apart_from_the_counting_one(allocator, fault, status):
    heap = heap_of(load_graph("tree:n=100"), allocator)
    loop = trial(in_python(fault), heap)
    (right,) = compiled([builds.counting(builds.DFS, allocator)])
    loop.strategy = loop.strategy._replace(code={**loop.strategy.code, "counting": right})
    with pytest.raises(CellError, match=status):
        loop.check()
    heap.close()
