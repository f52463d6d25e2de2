import pytest

from dropbench.workloads.descriptions import describe_graph, describe_program
from dropbench.workloads.spec import Spec


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("wide:n=1M,placement=shuffled", "a shuffled array of 1M objects"),
        ("WIDE:n=1e6,seed=0", "an array of 1,000,000 objects"),
        ("tree:arity=4,placement=aged,seed=3", "an aged tree of 64K objects (4 children per node, seed 3)"),
        ("list:cascade=8,surviving=0.25", "a list of 64K objects (freed 8 objects at a time, 25% surviving)"),
    ],
)
def test_a_generated_graph_is_described_by_all_that_sets_it_apart(spec, words):
    assert describe_graph(Spec.parse(spec)) == words


def test_a_file_is_described_by_its_name(tmp_path):
    (path := tmp_path / "heap.csv").touch()
    assert describe_graph(Spec(str(path), {"placement": "aged"}, written="heap.csv")) == "the aged heap in heap.csv"


def test_a_program_is_described_with_its_argument():
    assert describe_program(Spec.parse("Hash_Map")) == "the program hash-map at 100,000"
    assert describe_program(Spec.parse("my.ir:entry=f,arg=3")) == "f in the program my.ir at 3"
