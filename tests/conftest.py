import ctypes.util
import os
import shutil
import subprocess
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from dropbench.harness.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _is_installed(tool):
    if tool == "mimalloc3":  # Debian has only version 2, so this one is named.
        return "DROPBENCH_TEST_MIMALLOC3" in os.environ
    return shutil.which(tool) or ctypes.util.find_library(tool)


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        for tool in mark.args:
            if not _is_installed(tool):
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {tool}")


@pytest.fixture(scope="session", autouse=True)
def _own_cache_and_locks(request, tmp_path_factory):
    """Object code is kept between sessions, apart from the user's. Tests assert no speed, so they may overlap."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DROPBENCH_CACHE", os.environ.get("DROPBENCH_CACHE") or str(request.config.cache.mkdir("code")))
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
        patch.setenv("DROPBENCH_LOCK", str(tmp_path_factory.mktemp("lock") / "timing.lock"))
        patch.setattr(tempfile, "tempdir", None)
        yield


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dropbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        return subprocess.CompletedProcess(arguments, ended.value.code or 0, printed.out, printed.err)

    return run
