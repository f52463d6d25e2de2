import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from in_process import OURS, heap_of, trial

import dropbench
from dropbench import InputError, load_graph, locks
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.strategies import STRATEGIES
from dropbench.kernels.heap.install import install_function
from dropbench.kernels.toolchain import cache, link, load
from dropbench.kernels.toolchain.build import Build, compiled, generated, translated
from dropbench.kernels.toolchain.load import Library
from dropbench.kernels.toolchain.tree import Tree, ours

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


def written(entry):
    """Differs after each compilation, since an entry is replaced whole."""
    return entry.stat().st_ino


def edited(module, old, new):
    """Our sources, with one edit."""
    name = f"{module.replace('.', '/')}.py"
    assert old in ours().files[name]
    return Tree({**ours().files, name: ours().files[name].replace(old, new)})


@pytest.mark.parametrize("strategy", OURS)
def test_a_timed_loop_calls_nothing_of_numbas(strategy):
    build = builds.timed(STRATEGIES[strategy].source, "flat")
    compiled([build])
    module = link.linked(build.units(), build.exports)
    called = set(re.findall(r"call [^@\n]*@([\w.]+)", str(module)))
    own = {name for name in called if name.startswith(("dropbench_", "llvm."))}
    assert called - own <= {"malloc", "free"}  # For a large ring in a nested call.
    assert not own & {"llvm.trap", "dropbench_probe", "dropbench_free_small", "dropbench_free_big"}


def test_a_loop_that_prints_is_refused_with_the_cause(tmp_path):
    (tmp_path / "noisy.py").write_text("def drop(root, parameter):\n    print(root)")
    with pytest.raises(InputError, match="needs Python to run"):
        translated(str(tmp_path / "noisy.py"))


def test_nothing_compiles_the_second_time(tiny):
    assert written(*compiled([tiny])) == written(*compiled([tiny]))


def test_an_entry_cut_short_is_rebuilt(tiny):
    (entry,) = compiled([tiny])
    entry.write_bytes(entry.read_bytes()[:-9])
    assert Library(*compiled([tiny])).call("answer") == 42


def test_of_two_runs_on_an_empty_cache_one_compiles(tiny):
    with ThreadPoolExecutor(2) as threads:
        assert len(set(threads.map(lambda _: written(*compiled([tiny])), range(2)))) == 1


def test_an_earlier_sources_definition_wins(tiny):
    later = """
        define i64 @dropbench_answer() { ret i64 7 }
        define i64 @dropbench_ask() { %answer = call i64 @dropbench_answer()  ret i64 %answer }"""
    (entry,) = compiled([Build((*tiny.sources, generated(later, ".ll")), ("dropbench_ask",))])
    assert Library(entry).call("ask") == 42


def answer_of(path):
    return Library(*compiled([Build((translated(str(path)),))])).call("answer")


def test_the_cache_knows_a_helper_by_the_text_that_was_compiled(tmp_path):
    """The helper is saved anew while the compiler runs, and later that edit is undone."""
    helper, first = tmp_path / "constant.py", "VALUE = 1\nopen(__file__, 'w').write('VALUE = 2')"
    (tmp_path / "loop.py").write_text(ANSWER)
    helper.write_text(first)
    assert answer_of(tmp_path / "loop.py") == 1
    assert answer_of(tmp_path / "loop.py") == 2
    helper.write_text(first)
    assert answer_of(tmp_path / "loop.py") == 1


def test_an_edit_to_any_timed_source_changes_the_code_hash(monkeypatch):
    root = Path(dropbench.__file__).resolve().parent.parent
    sources = [path for folder in ("kernels", "workloads") for path in (root / folder).rglob("*.py")]
    assert {root / "kernels/programs/lowering/jumps.py", root / "workloads/graphs/placement.py"} <= set(sources)
    hashes = {cache.code_hash()}
    for name in (f"dropbench/{path.relative_to(root)}" for path in sources):
        tree = Tree({**ours().files, name: ours().files[name] + b"#"})
        monkeypatch.setattr(cache, "ours", lambda tree=tree: tree)
        hashes.add(cache.code_hash())
    assert len(hashes) == len(sources) + 1


def test_an_edit_compiles_again_just_what_imports_it():
    def changed(tree):
        wanted = {name: builds.timed(STRATEGIES[name].source, "flat") for name in ("dfs", "deque", "adaptive")}
        return {name for name, build in wanted.items() if build._replace(tree=tree).entry() != build.entry()}

    assert changed(edited("dropbench.kernels.strategies.adaptive.survey", b"1024", b"512")) == {"adaptive"}
    assert changed(edited("dropbench.kernels.intrinsics.ring", b"else", b" else")) == {"deque"}
    assert changed(edited("dropbench.kernels.layout", b"WORD =", b"WORD  =")) == {"dfs", "deque", "adaptive"}
    assert changed(edited("dropbench.kernels.heap.audit", b"import", b"import ")) == set()


def test_a_build_comes_from_the_tree_that_it_names():
    loop = ANSWER.replace("from constant", "from dropbench.constant").encode()
    tree = Tree({**ours().files, "dropbench/constant.py": b"VALUE = 5", "dropbench/loop.py": loop})
    assert Library(*compiled([Build(("dropbench.loop",), tree=tree)])).call("answer") == 5


def test_each_seed_puts_code_at_another_offset_where_it_still_works(monkeypatch):
    monkeypatch.setattr(load, "_placement", None)  # To be put back afterwards.
    heap = heap_of(load_graph("mix:n=500"))
    (entry,) = compiled([builds.timed(STRATEGIES["adaptive"].source, "flat")])
    offsets = []
    for seed in (1, 2, 3, 1):
        load.vary_placement(seed)
        heap.driver, loop = Library(*compiled([builds.driver("flat")])), Library(entry)
        offsets.append(loop.address("drop") % 4096)
        heap.restore()
        install_function(loop.address("drop"))
        heap.drop()
        assert heap.arena.blocks_in_use() == (~heap.image.freed).sum()
    assert len(set(offsets)) == 3
    assert offsets[0] == offsets[-1]


TRIM = """
import sys
from dropbench.kernels.toolchain import cache
cache.LIMIT_BYTES = 2500
cache.folder()
"""


def test_the_cache_drops_its_oldest_entries_but_never_while_a_run_uses_it(tmp_path, monkeypatch):
    def left_after_trimming(parent):
        subprocess.run([sys.executable, "-c", TRIM], env=os.environ | {"DROPBENCH_CACHE": str(parent)}, check=True)
        return sorted(path.read_text()[0] for path in parent.rglob("*.txt"))

    monkeypatch.setenv("DROPBENCH_CACHE", str(tmp_path / "used"))
    for age, letter in enumerate("abcd"):
        os.utime(cache.keep(letter * 1000, ".txt"), (1000 - age, 1000 - age))
    (tmp_path / "used" / "the users own.txt").write_text("z" * 5000)
    assert left_after_trimming(tmp_path / "used") == list("abcdz")
    assert left_after_trimming(shutil.copytree(tmp_path / "used", tmp_path / "idle")) == list("abz")


def test_numba_settings_have_caches_of_their_own_and_are_recorded(monkeypatch):
    from dropbench.harness.plan.provenance import this_host

    optimised = builds.timed(STRATEGIES["dfs"].source, "flat")
    heap, usual = heap_of(load_graph("mix:n=500")), optimised.entry()
    loop = trial("dfs", heap)
    monkeypatch.setenv("NUMBA_OPT", "0")
    (plain,) = compiled([optimised])
    assert cache.read(plain) != cache.read(usual)
    assert this_host().variables == {"NUMBA_OPT": "0"}
    loop.strategy = loop.strategy._replace(code={"timed": plain})
    assert loop.time_drop() > 0


def test_a_disabled_jit_is_refused(tiny, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    with pytest.raises(InputError, match="NUMBA_DISABLE_JIT"):
        compiled([tiny])


def test_with_no_home_the_cache_is_a_temporary_folder(monkeypatch):
    monkeypatch.delenv("DROPBENCH_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", os.devnull)
    (entry,) = compiled([Build((generated("define i64 @dropbench_answer() {\n ret i64 7\n}", ".ll"),))])
    assert entry.parent.parent == cache.private_folder()
    assert Library(entry).call("answer") == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def drop(root, parameter): ...\ndef allocate(size): ...", "must define deallocate and give_back too"),
        ("def drop(root, parameter):\n    relase(root)", "'relase' is not defined"),
        ("def drop(root, parameter):\n    root.free()", "line 2.*'free'"),
    ],
)
def test_a_loop_that_does_not_compile_gets_one_line(tmp_path, text, cause):
    (tmp_path / "loop.py").write_text(text)
    with pytest.raises(InputError, match=rf"^cannot compile \S*loop.py: [^\n]*{cause}[^\n]*$"):
        translated(str(tmp_path / "loop.py"))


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
    modules = "dropbench.harness.run.workers.worker, dropbench.harness.benches.graph.bench"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "pandas", "seaborn", "scipy", "pydantic"} & set(loaded)


def test_the_links_in_the_package_lead_to_the_five_folders():
    package = Path(dropbench.__file__).parent
    for name in ("harness", "kernels", "reports", "results", "workloads"):
        assert (package / name).resolve() == package.parent.resolve() / name
