import os
import resource
import shlex
import subprocess

import pytest
from runs import COMMAND


@pytest.mark.parametrize("redirect", ["< {}", "cat {} |"])
def test_redirected_input_is_refused_with_the_remedy(tmp_path, redirect):
    script = f"{redirect.format(__file__)} {shlex.join([*COMMAND, 'time', 'cat'])}"
    result = subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "--input FILE" in result.stderr) == (2, True)


def test_a_run_whose_reader_has_gone_and_whose_folder_is_not_utf_8_writes_its_files(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [*COMMAND, "time", "true", "--workers", "1", "--out", b"\xff"]
    ran = subprocess.run(arguments, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=writing, stderr=writing)
    os.close(writing)
    assert ran.returncode == 0
    assert (tmp_path / os.fsdecode(b"\xff") / "report.html").exists()


def test_a_heap_that_the_disk_has_no_room_for_is_named_with_the_cause(cli):
    """A limit on a file's size cuts a write short, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        result = cli("run", "-w", "list:n=256K", "-s", "dfs", "--out", "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.returncode == 2
    assert "out/.heaps/" in result.stderr
    assert "disk full" in result.stderr or "File too large" in result.stderr
