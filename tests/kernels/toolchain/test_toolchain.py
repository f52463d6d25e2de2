import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from in_process import OURS, heap_of, trial

import dropbench
from dropbench import InputError, load_graph, locks
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.strategies import STRATEGIES
from dropbench.kernels.toolchain import build, cache, link
from dropbench.kernels.toolchain.build import Build, compiled, generated
from dropbench.kernels.toolchain.load import Library

ANSWER = """
from dropbench.kernels.intrinsics.machine import native
from constant import VALUE

@native()
def answer() -> int:
    return VALUE
"""


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """A build that needs no Numba, in an empty cache."""
    monkeypatch.setenv("DROPBENCH_CACHE", str(tmp_path / "cache"))
    return Build((generated("define i64 @dropbench_answer() {\n ret i64 42\n}", ".ll"),))


@pytest.fixture
def compilations(monkeypatch):
    calls, compile_ = [], build._compile
    monkeypatch.setattr(build, "_compile", lambda wanted: (calls.append(wanted), compile_(wanted)))
    return calls


@pytest.mark.parametrize("strategy", OURS)
def test_a_timed_loop_calls_nothing_of_numbas(strategy):
    trial(strategy, heap_of(load_graph("list:n=1")))
    module, _, _ = link.linked(builds.timed(STRATEGIES[strategy].source, "flat"))
    called = set(re.findall(r"call [^@\n]*@([\w.]+)", str(module)))
    ours = {name for name in called if name.startswith(("dropbench_", "llvm."))}
    assert called - ours <= {"malloc", "free"}  # For a large ring in a nested call.
    assert not ours & {"llvm.trap", "dropbench_probe", "dropbench_free_small", "dropbench_free_big"}


def test_a_loop_that_prints_is_refused_with_the_cause(tmp_path):
    (tmp_path / "noisy.py").write_text("def drop(root, parameter):\n    print(root)")
    with pytest.raises(InputError, match="needs Python to run"):
        compiled([builds.timed(str(tmp_path / "noisy.py"), "flat")])


def test_nothing_compiles_the_second_time(tiny, compilations):
    assert compiled([tiny]) == compiled([tiny])
    assert compilations == [[tiny]]


def test_an_entry_cut_short_is_rebuilt(tiny):
    (entry,) = compiled([tiny])
    entry.write_bytes(entry.read_bytes()[:-9])
    assert Library(*compiled([tiny])).call("answer") == 42


def test_of_two_runs_on_an_empty_cache_one_compiles(tiny, compilations):
    threads = [threading.Thread(target=compiled, args=([tiny],)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert compilations == [[tiny]]


def test_an_edit_to_a_users_helper_is_compiled(tmp_path):
    (tmp_path / "loop.py").write_text(ANSWER)
    for value in (1, 22):
        (tmp_path / "constant.py").write_text(f"VALUE = {value}")
        assert Library(*compiled([Build((str(tmp_path / "loop.py"),))])).call("answer") == value


def test_an_edit_to_one_of_our_helpers_changes_every_key(tmp_path, monkeypatch):
    copy = shutil.copytree(cache.KERNELS, tmp_path / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cache, "KERNELS", copy)
    monkeypatch.setattr(cache, "code_hash", cache.code_hash.__wrapped__)
    before = cache.code_hash(), builds.driver("flat").entry()
    with (copy / "objects.py").open("a") as file:
        file.write("# edited\n")
    assert not set(before) & {cache.code_hash(), builds.driver("flat").entry()}


def test_numba_settings_have_caches_of_their_own_and_are_recorded(monkeypatch):
    from dropbench.harness.plan.provenance import this_host

    optimised = builds.timed(STRATEGIES["dfs"].source, "flat")
    heap, usual = heap_of(load_graph("mix:n=500")), optimised.entry()
    loop = trial("dfs", heap)
    monkeypatch.setenv("NUMBA_OPT", "0")
    (plain,) = compiled([optimised])
    assert cache.read(plain) != cache.read(usual)
    assert this_host().variables == {"NUMBA_OPT": "0"}
    assert type(loop)(loop.strategy._replace(code={"timed": plain}), heap).time_drop() > 0


def test_a_disabled_jit_is_refused(tiny, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    with pytest.raises(InputError, match="NUMBA_DISABLE_JIT"):
        compiled([tiny])


def test_with_no_home_the_cache_is_a_temporary_folder(monkeypatch):
    monkeypatch.delenv("DROPBENCH_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", os.devnull)
    (entry,) = compiled([Build((generated("define i64 @dropbench_answer() {\n ret i64 7\n}", ".ll"),))])
    assert entry.parent == cache.private_folder()
    assert Library(entry).call("answer") == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = 1", "no function drop"),
        ("def drop(root, parameter):\n    relase(root)", "'relase' is not defined"),
        ("def drop(root, parameter):\n    root.free()", "line 2.*'free'"),
    ],
)
def test_a_loop_that_does_not_compile_gets_one_line(tmp_path, text, cause):
    (tmp_path / "loop.py").write_text(text)
    with pytest.raises(InputError, match=rf"^cannot compile \S*loop.py: [^\n]*{cause}[^\n]*$"):
        compiled([builds.counting(str(tmp_path / "loop.py"))])


HOLDER = """
import sys, time, pathlib
from dropbench import locks
locks.HEARTBEAT_S = 0.05
with locks.held(pathlib.Path(sys.argv[1]), "a test"):
    print(flush=True)
    time.sleep(float(sys.argv[2]))
"""


def holder(lock, seconds):
    process = subprocess.Popen([sys.executable, "-c", HOLDER, lock, str(seconds)], stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_a_waiter_names_a_suspended_holder(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE_S", 0.3)
    with holder(tmp_path / "x.lock", 60) as process:
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(InputError, match=f"process {process.pid} "), locks.held(tmp_path / "x.lock", "a test"):
            pass
        process.kill()


def test_a_waiter_outlasts_a_holder_that_is_alive(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE_S", 1.2)
    with holder(tmp_path / "x.lock", 2.5):
        started = time.monotonic()
        with locks.held(tmp_path / "x.lock", "a test"):
            assert time.monotonic() - started > locks.PATIENCE_S


def test_a_worker_imports_nothing_heavy():
    modules = "dropbench.harness.run.worker, dropbench.harness.benches.graph.bench, dropbench.harness.benches.control"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "pandas", "seaborn", "scipy", "pydantic"} & set(loaded)


def test_the_links_in_the_package_lead_to_the_five_folders():
    package = Path(dropbench.__file__).parent
    for name in ("harness", "kernels", "reports", "results", "workloads"):
        assert (package / name).resolve() == package.parent.resolve() / name
