import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dropbench.errors import InputError
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import NULL, SCALAR, assemble
from dropbench.workloads.graphs.readers.files import read_graph
from dropbench.workloads.graphs.readers.saved import save_graph

STORED = Path(__file__).with_name("format-1.npz")  # Never write this file again.
SAMPLE = assemble(
    [kinds.ARRAY, kinds.THUNK, kinds.STRING],
    [3, 2, 0],
    [1, SCALAR, 2, NULL, 2],
    [0],
    counts=[1, 0, -3],
    ids=np.array(["007", "é\n", "NA"], object),
)
CAPTURED = replace(SAMPLE, addresses=np.array([4096, 4096, 1 << 46]))


def test_a_graph_stored_in_format_1_still_opens():
    graph = read_graph(STORED)
    assert graph.fingerprint() == SAMPLE.fingerprint()
    assert graph.ids.tolist() == ["007", "é\n", "NA"]
    assert graph.addresses is None


def test_a_graph_stored_in_format_2_still_opens():
    graph = read_graph(STORED.with_name("format-2.npz"))  # Never write this file again.
    assert graph.fingerprint() == CAPTURED.fingerprint() != SAMPLE.fingerprint()
    assert graph.addresses.tolist() == [4096, 4096, 1 << 46]


@pytest.mark.parametrize("ids", [None, SAMPLE.ids, np.array([2**64 - 1, 8, 0], np.uint64), np.array([*"abc"])])
def test_a_saved_graph_comes_back_with_its_ids(tmp_path, ids):
    graph = replace(CAPTURED, ids=ids)
    save_graph(graph, str(tmp_path / "g.NPZ"))
    loaded = read_graph(tmp_path / "g.NPZ")
    assert loaded.fingerprint() == graph.fingerprint()
    assert loaded.names(np.arange(3)) == graph.names(np.arange(3))


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fill_the_disk(file, array, **options):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "g.npz").write_text("old")
    monkeypatch.setattr(np, "save", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        save_graph(SAMPLE, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "message"), [("g.csv", "ends in .npz"), ("no/g.npz", "cannot write")])
def test_a_path_that_could_not_be_read_back_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        save_graph(SAMPLE, tmp_path / name)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dropbench_format": 3, "tags": None}, "format 3, .* upgrade dropbench"),
        ({"dropbench_format": None}, "no graph"),
        ({"addresses": [8, 16]}, "disagree in length"),
        ({"addresses": [8, 32, 16]}, "object 'NA' is out of the order"),
        ({"roots": None}, "'roots'"),
        ({"roots": [[0]]}, "flat array"),
        ({"roots": [2**32]}, "do not fit"),
        ({"roots": np.array([0], object)}, "allow_pickle"),
        ({"counts": [1, 0, 1]}, "object 'NA' has a count below"),
        ({"offsets": np.array([], int)}, "disagree in length"),
    ],
)
def test_a_newer_foreign_or_inconsistent_archive_is_refused(tmp_path, changes, message):
    with np.load(STORED) as stored:
        arrays = {name: array for name, array in {**stored, **changes}.items() if array is not None}
    np.savez(tmp_path / "g.npz", **arrays)
    with pytest.raises(InputError, match=rf"g\.npz.*{message}"):
        read_graph(tmp_path / "g.npz")


def test_a_damaged_archive_is_refused_or_gives_the_same_graph(tmp_path):
    rng, data, path, refused = random.Random(0), STORED.read_bytes(), tmp_path / "g.npz", 0
    for _ in range(300):
        at = rng.randrange(len(data))
        path.write_bytes(data[:at] + rng.randbytes(1) + data[at + 1 :] * (rng.random() < 0.9))
        try:
            graph = read_graph(path)
            assert (graph.fingerprint(), list(graph.ids)) == (SAMPLE.fingerprint(), list(SAMPLE.ids))
        except InputError:
            refused += 1
    assert refused > 100
