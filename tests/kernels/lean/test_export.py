import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import checks
import pytest

from dropbench import InputError
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.lean.export import write_object
from dropbench.kernels.lean.installation import Lean, find_lean
from dropbench.kernels.lean.runtimes import require_called
from dropbench.workloads.spec import Spec

pytestmark = pytest.mark.needs("lean", "cc")

TASKS = Path(checks.__file__).with_name("tasks.lean")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if "DROPBENCH_TEST_MIMALLOC3" not in os.environ:
        pytest.skip("needs mimalloc3")
    path, allocator = tmp_path_factory.mktemp("export") / "recycle.so", os.environ["DROPBENCH_TEST_MIMALLOC3"]
    command = [
        sys.executable,
        "-m",
        "dropbench",
        "export",
        "recycle",
        "-a",
        f"mimalloc:library={allocator}",
        "-o",
        path,
    ]
    subprocess.run(command, check=True)
    return path


def preloading(library, *command, **variables):
    environment = os.environ | {"LD_PRELOAD": str(library)} | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True)


COUNTING = """
#eval show IO Unit from do
  let before ← IO.getNumHeartbeats
  IO.println (weigh (build (min before 7)))
  IO.println ((← IO.getNumHeartbeats) - before)
"""


def test_an_exported_library_changes_no_olean_and_no_heartbeat(library, tmp_path):
    """The heartbeats are a program's. The elaborator's own depend a little on addresses, even in stock runs."""
    source, olean = tmp_path / "Tasks.lean", tmp_path / "Tasks.olean"
    source.write_text(TASKS.read_text(encoding="utf-8") + COUNTING, encoding="utf-8")

    def build(preloaded, **variables):
        ran = preloading(preloaded, "lean", f"--root={tmp_path}", "-o", olean, source, **variables)
        assert (ran.returncode, ran.stderr) == (0, "")
        return list(map(int, ran.stdout.split())), hashlib.sha256(olean.read_bytes()).hexdigest()

    (total, heartbeats), digest = build(library, DROPBENCH_NOTES=str(tmp_path))
    require_called(tmp_path)
    assert heartbeats > 1000
    assert ([total, heartbeats], digest) == build("")


def test_another_program_that_inherits_the_library_keeps_its_own_malloc(library):
    code = """if True:
        import ctypes, threading
        process = ctypes.CDLL(None)
        process.malloc.restype, process.mi_is_in_heap_region.restype = ctypes.c_void_p, ctypes.c_bool
        def tell(): print(process.mi_is_in_heap_region(ctypes.c_void_p(process.malloc(32))))
        threading.Thread(target=tell).start()"""
    ran = preloading(library, sys.executable, "-c", code)
    assert (ran.stdout, ran.stderr) == ("False\n", "")


def test_the_library_refuses_a_lean_that_it_was_not_made_for(library, tmp_path):
    (tmp_path / "other.c").write_text("void lean_dec_ref_cold(void *o) {} int main(void) { return 0; }")
    subprocess.run("cc -shared other.c -o libleanshared.so", shell=True, cwd=tmp_path, check=True)
    subprocess.run(["cc", "other.c", "-Wl,--no-as-needed", tmp_path / "libleanshared.so"], cwd=tmp_path, check=True)
    ran = preloading(library, tmp_path / "a.out")
    assert ran.returncode == 78
    assert "made for another Lean" in ran.stderr


def test_an_exported_object_links_into_a_lean_program_as_the_command_says(cli, tmp_path):
    flag = cli("export", "recycle", "-o", "loop.o").stdout.split()[-1]
    lean = find_lean()
    lean.run("lean", f"--root={TASKS.parent}", "--c=tasks.c", TASKS).check_returncode()
    lean.run("leanc", "tasks.c", "loop.o", flag, "-o", "ours").check_returncode()
    assert b"dropbench_short_cascade" in (tmp_path / "ours").read_bytes()  # Or the linker would have dropped it.
    ours = subprocess.run(["./ours"], capture_output=True, text=True, check=True).stdout
    assert ours == lean.run("lean", "--run", TASKS).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("floor -o x.o", "yardstick"),
        ("dfs -o x.a", "must end in .so"),
        ("dfs -a mimalloc -o x.o", "brings no allocator"),
        ("dfs -a flat -o x.so", "cannot serve"),
        ("dfs -a mimalloc:library=/no/such.so -o x.so", "is no mimalloc that loads"),
    ],
)
def test_an_export_that_cannot_work_is_refused(cli, tmp_path, arguments, cause):
    result = cli("export", *arguments.split())
    assert (result.returncode, cause in result.stderr) == (2, True)
    assert not list(tmp_path.glob("x.*"))


@pytest.mark.parametrize("name", ["x.o", "x.so"])
def test_a_loop_that_frees_nothing_is_not_exported(cli, tmp_path, name):
    (tmp_path / "lazy.py").write_text("def drop(root, parameter):\n    return")
    result = cli("export", "lazy.py", "-o", name)
    assert (result.returncode, "leak" in result.stderr) == (2, True)
    assert not (tmp_path / name).exists()


def test_a_lean_whose_headers_do_not_say_how_it_frees_is_refused(tmp_path):
    headers = shutil.copytree(find_lean().prefix / "include/lean", tmp_path / "include/lean")
    (headers / "config.h").write_text("#define LEAN_SMALL_ALLOCATOR\n")
    with pytest.raises(InputError, match="cannot tell"):
        write_object(resolve(Spec("dfs")), Lean(tmp_path), tmp_path / "x.o")
