import os
import shutil
import subprocess
from pathlib import Path

import pytest

from dropbench import kernels
from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.provenance import measured_code, this_host
from dropbench.harness.plan.suite import Suite
from dropbench.kernels.catalog.mimalloc import find_mimalloc
from dropbench.kernels.lean.installation import Lean, find_lean
from dropbench.results.difference import environment, field_difference


def committed(folder):
    script = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty"
    return subprocess.check_output(f"{script} && git rev-parse HEAD", shell=True, cwd=folder, text=True).strip()


@pytest.mark.needs("git")
def test_a_clones_commit_is_recorded_only_if_its_kernels_are_the_ones_that_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (committed(tmp_path), False, "") == measured_code()  # A user's own repository.
    shutil.copytree(Path(kernels.__file__).parent, tmp_path / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    assert (committed(tmp_path), False, "") == measured_code()
    (tmp_path / "kernels/strategies/dfs.py").write_text("def drop(root, parameter): ...")
    edited, found = committed(tmp_path), measured_code()
    assert (found.commit != edited, "pip install -e" in found.note) == (True, True)


def test_the_compiler_that_lean_calls_is_recorded(monkeypatch):
    monkeypatch.setenv("LEAN_CC", "another-cc")
    assert this_host().variables["LEAN_CC"] == "another-cc"


@pytest.mark.needs("lean")
def test_a_lean_that_is_rebuilt_under_the_same_version_is_a_difference(tmp_path, monkeypatch):
    cases, hosts = make_plan("time", Suite.of({"commands": "lean A.lean"}), command="").cases, []
    (tmp_path / "include").symlink_to(find_lean().prefix / "include")
    (tmp_path / "bin").mkdir()
    monkeypatch.setattr("dropbench.harness.plan.provenance.find_lean", lambda: Lean(tmp_path))
    for code in ("old", "old", "new"):
        (tmp_path / "bin/lean").write_text(code)
        hosts.append(environment(this_host(cases)))
    assert field_difference(*hosts[:2]) is None
    assert field_difference(*hosts[1:]).startswith("lean was")


@pytest.mark.needs("mimalloc", "mimalloc3")
def test_another_mimalloc_under_the_same_name_is_a_difference(tmp_path):
    hosts, spec = [], f"mimalloc:library={tmp_path}/libmimalloc.so"
    for library in (os.environ["DROPBENCH_TEST_MIMALLOC3"], find_mimalloc().origin):
        shutil.copyfile(library, tmp_path / "libmimalloc.so")
        with (tmp_path / "libmimalloc.so").open("ab") as file:
            file.write(bytes(len(hosts)))  # The two may be one and the same.
        find_mimalloc.cache_clear()
        hosts.append(this_host(make_plan("time", Suite.of({"commands": "a", "allocator": spec}), command="").cases))
    assert spec in field_difference(*map(environment, hosts))
