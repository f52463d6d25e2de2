import os
import tracemalloc

import pytest

from dropbench.errors import InputError
from dropbench.workloads.graphs.readers.files import READERS, memory_to_read, read_graph


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("data", [b"", b"\x89PNG\r\n\x1a\n" + bytes(99)])
def test_an_empty_or_foreign_file_is_refused_by_name(tmp_path, suffix, data):
    for each in READERS:
        (tmp_path / f"heap{each}").write_bytes(data)
    with pytest.raises(InputError, match=r"heap\.\w+"):
        read_graph(tmp_path / f"heap{suffix}")


@pytest.mark.parametrize("function", [read_graph, memory_to_read])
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


@pytest.mark.parametrize("row", ["{0},{1},", "0x7f00{0:08x},0x7f00{1:08x},constructor"])
def test_the_estimate_is_near_the_memory_that_reading_an_edge_list_takes(tmp_path, row):
    path = tmp_path / "heap.csv"
    path.write_text("parent,child,kind\n" + "".join(row.format(i // 2, i) + "\n" for i in range(1, 5000)))
    read_graph(path)  # The first reading imports pandas.
    tracemalloc.start()
    read_graph(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < memory_to_read(path) < 3 * peak
