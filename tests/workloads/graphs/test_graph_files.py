import os

import pytest

from dropbench.errors import InputError
from dropbench.workloads.graphs.readers.files import READERS, estimate_objects, read_graph


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("data", [b"", b"\x89PNG\r\n\x1a\n" + bytes(99)])
def test_an_empty_or_foreign_file_is_refused_by_name(tmp_path, suffix, data):
    for each in READERS:
        (tmp_path / f"heap{each}").write_bytes(data)
    with pytest.raises(InputError, match=r"heap\.\w+"):
        read_graph(tmp_path / f"heap{suffix}")


@pytest.mark.parametrize("function", [read_graph, estimate_objects])
@pytest.mark.parametrize(
    ("name", "create", "message"),
    [
        ("heap.csv", lambda path: None, "No such file"),
        ("heap.csv", os.mkfifo, "not a regular file"),
        ("heap.xlsx", lambda path: path.touch(), r"use one of \.olean"),
        ("heap", os.mkdir, r"no \.olean file"),
    ],
)
def test_a_path_that_holds_no_graph_is_refused(tmp_path, function, name, create, message):
    create(tmp_path / name)
    with pytest.raises(InputError, match=message):
        function(tmp_path / name)


def test_the_estimate_covers_an_edge_list_of_short_ids(tmp_path):
    path = tmp_path / "heap.TSV"
    path.write_text("parent\tchild\n" + "".join(f"{i:x}\t{i + 1:x}\n" for i in range(0, 10_000, 2)))
    assert len(read_graph(path)) == 10_000 <= estimate_objects(path)
