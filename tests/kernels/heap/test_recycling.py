import pytest
from in_process import heap_of, trial
from runs import QUICK_OPTIONS

import dropbench
from dropbench import CellError, load_graph
from dropbench.kernels.heap.install import install
from dropbench.kernels.heap.recycling import check_recycling
from dropbench.kernels.toolchain import cache

# One list for blocks of 24 bytes, and a count of them. The parameter chooses how it is broken.
RECYCLER = """
from dropbench.kernels.intrinsics.state import State, state
from dropbench.kernels.objects import *
from dropbench.kernels.strategies.dfs import drop

@inline
def fault():
    return load(state(State.PARAMETER))

@inline
def take():
    block = load(thread_words())
    store(thread_words(), load(block))
    store(thread_words() + WORD, load(thread_words() + WORD) - 1)
    return block

def allocate(size):
    if load(thread_words()) == NULL or not (size == 24 or fault() == 1 and 24 < size < 41):
        return allocate_block(size)
    return load(thread_words()) if fault() == 2 else take()

def deallocate(block, size):
    if size != 24 or load(thread_words() + WORD) >= 1000 and fault() != 3:
        free_block(block)
        return
    store(block, load(thread_words()))
    store(thread_words(), block)
    store(thread_words() + WORD, load(thread_words() + WORD) + 1)
    if fault() == 4:
        free_block(block)
    if fault() == 5:
        store(thread_words() + 256 * WORD, 1)

def give_back():
    while load(thread_words() + WORD) > (1 if fault() == 6 else 0):
        free_block(take())
"""


def recycler(fault=0):
    return f"{cache.keep(RECYCLER, '.py')}:parameter={fault}"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (1, "too small"),
        (2, "was in use"),
        (3, "keeps more than 64 MiB"),
        (4, "no block, or was freed"),
        (5, "past the 256 words"),
        (6, "still kept after give_back"),
    ],
)
def test_an_unsound_way_to_recycle_is_caught(fault, message):
    strategy = trial(recycler(fault), heap_of(load_graph("list:n=1"))).strategy
    install(strategy)
    with pytest.raises(CellError, match=message):
        check_recycling.__wrapped__(strategy.code["ledger"])


@pytest.mark.parametrize("allocator", ["flat", "malloc"])
def test_a_drop_ends_with_every_block_given_back(allocator):
    heap = heap_of(load_graph("mix:n=5K,surviving=0.1"), allocator)
    assert len(trial(recycler(), heap).check_drop().freed) == heap.image.freed[: heap.image.objects].sum()
    assert trial(recycler(), heap).time_drop() > 0
    with pytest.raises(CellError, match="leak"):
        trial(recycler(6), heap).check_drop()
    heap.close()


def test_churn_allocates_through_the_strategy():
    """The strategy keeps every block of the list, so the allocator itself has only others to offer."""
    heap = heap_of(load_graph("list:n=200"))
    before = set(heap.addresses)
    trial(recycler(), heap).time_churn()
    assert set(heap.addresses) == before


def test_a_program_recycles_its_heap_objects_but_never_those_on_its_stack(tmp_path):
    options = QUICK_OPTIONS | {"workers": 1, "passes": "stack-promote"}
    table = dropbench.run("temporaries:arg=2000", "recycle", out=tmp_path, **options)
    assert table["status"].tolist() == ["ok"] * 2
    assert table["stack_objects"].max() > 0
