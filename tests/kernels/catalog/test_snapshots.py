"""What is timed is what was taken: a file as it was, a revision, or kept code."""

import shutil
import subprocess
from pathlib import Path

import loops
import pytest
from in_process import heap_of, trial_of

import dropbench
from dropbench import CellError, InputError, load_graph
from dropbench.kernels.catalog import builds, kept, native
from dropbench.kernels.catalog.revisions import Absent
from dropbench.kernels.catalog.strategies import STRATEGIES, resolve, taken_once
from dropbench.kernels.toolchain.binary import Elf
from dropbench.workloads.spec import Spec

pytestmark = pytest.mark.needs("cc")

NOTHING = "void drop(void *root, unsigned long parameter) {}"
CALLS_A_HELPER = "void tires(void *, unsigned long); void first(void *root) { tires(root, -1); }"
IMPORTS_A_HELPER = "from helper import drop"


def frees(strategy, workload="tree:n=200"):
    heap = heap_of(load_graph(workload), "malloc")
    try:
        trial_of(builds.built(strategy, "malloc"), heap).check()
    except CellError:
        return False
    finally:
        heap.close()
    return True


def build(text, library, *flags):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, *flags], input=text.encode(), check=True)


def test_a_library_and_the_one_beside_it_are_taken_once(tmp_path):
    spec, helper = Spec.parse(f"{tmp_path}/mine.so:symbol=first"), tmp_path / "lib" / "libhelper.so"
    helper.parent.mkdir()
    build(loops.C, helper)
    build(CALLS_A_HELPER, spec.path, f"-L{helper.parent}", "-lhelper", "-Wl,-rpath,$ORIGIN/lib")
    with taken_once():
        digest = kept.keep(resolve(spec), "malloc")
        build("void tires(void) {}", helper)
        spec.path.unlink()
        assert frees(resolve(spec))
        assert kept.keep(resolve(spec), "malloc") == digest
    with pytest.raises(InputError, match="no strategy file"):
        resolve(spec)


def test_a_c_file_is_taken_with_its_headers_and_needs_no_lean(tmp_path, monkeypatch):
    monkeypatch.setattr(native, "find_lean", None)
    (tmp_path / "mine.c").write_text('#include "loop.h"')
    (tmp_path / "loop.h").write_text(loops.C)
    before = resolve(Spec(f"{tmp_path}/mine.c"))
    (tmp_path / "loop.h").write_text(NOTHING)
    assert frees(before)
    assert not frees(resolve(Spec(f"{tmp_path}/mine.c")))


@pytest.mark.needs("c++", "lean")
def test_a_copy_of_the_plain_loop_is_built_as_cpp_for_each_layout(tmp_path):
    strategy = resolve(Spec(str(shutil.copy(STRATEGIES["plain-c"].path, tmp_path / "mine.cpp"))))
    imports = {prefix_bytes: set(Elf(Path(library)).imports) for prefix_bytes, library in strategy.libraries.items()}
    assert {"free", "lean_dec_ref_cold"} <= imports[8]
    assert "mi_free" in imports[0] - imports[8]
    assert strategy.symbol.startswith("_Z4drop")


@pytest.mark.needs("lean")
def test_the_plain_loop_frees_in_leans_own_order():
    workload = "mix:n=5K,surviving=0.1,persistent=0.1,atomic=0.2"
    plain, ours = (dropbench.inspect(workload, strategy, order=True) for strategy in ("plain-c", "dfs"))
    assert (plain["order"], plain["finalizer_order"]) == (ours["order"], ours["finalizer_order"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("mine.c", "void drop( {", r"cannot compile mine.c: \S*mine.c:1:\d+: error"),
        ("mine.c", "void other(void) {}", "cannot load 'drop'"),
        ("mine.c", "void relase(void); void drop(void) { relase(); }", "uses relase, which nothing defines"),
        ("mine.so", "text", "is no shared library"),
    ],
)
def test_a_native_loop_that_cannot_load_gets_one_line(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=rf"^[^\n]*{cause}[^\n]*$"):
        resolve(Spec(str(tmp_path / name)))


@pytest.fixture
def commit(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True).stdout

    def commit_files(**files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        git("add", ".")
        git("commit", "-m", "A change")

    git("init")
    return commit_files


@pytest.mark.needs("git")
def test_a_revision_has_its_own_helpers_and_a_run_keeps_those_that_it_began_with(tmp_path, commit, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # As for a script that lies beside the strategy.
    commit(mine_py=IMPORTS_A_HELPER, helper_py="from dropbench.kernels.strategies.dfs import drop")
    (tmp_path / "helper.py").write_text("def drop(root, parameter): ...")
    spec = Spec(f"{tmp_path}/mine.py")
    with taken_once():
        now = resolve(spec)
        (tmp_path / "helper.py").write_text("no Python at all")
        assert resolve(spec) == now
        assert not frees(now)
        assert kept.keep(resolve(spec, "HEAD"), "malloc") == kept.keep(resolve(Spec("dfs")), "malloc")
    assert (tmp_path / "helper.py").read_text() == "no Python at all"


@pytest.mark.needs("git")
def test_a_revision_of_a_c_loop_runs_or_is_refused_by_name(tmp_path, commit):
    commit(loop_h="not C")
    commit(mine_c='#include "loop.h"')
    commit(loop_h=loops.C)
    commit(loop_h=NOTHING)
    spec = Spec(f"{tmp_path}/mine.c")
    assert frees(resolve(spec, "HEAD~1"))
    with pytest.raises(InputError, match="at revision HEAD~2 cannot run"):
        resolve(spec, "HEAD~2")
    with pytest.raises(Absent, match="did not exist at revision HEAD~3"):
        resolve(spec, "HEAD~3")
    with pytest.raises(InputError, match="has no revision '--help'"):
        resolve(spec, "--help")


def test_our_own_loop_runs_as_it_was_before_its_files_moved():
    if subprocess.run(["git", "cat-file", "-e", "9d48b55"], cwd=Path(__file__).parent, capture_output=True).returncode:
        pytest.skip("needs the project's history")
    assert frees(resolve(Spec("adaptive"), "9d48b55"), "mix:n=2K,atomic=0.2")
    with pytest.raises(Absent):
        resolve(Spec("recycle"), "9d48b55")


def test_a_digest_follows_the_machine_code_and_the_parameter_but_no_comment_or_path(tmp_path):
    def digest(name, text, parameter=0):
        (tmp_path / name).write_text(text)
        return kept.keep(resolve(Spec.parse(f"{tmp_path / name}:parameter={parameter}")), "malloc")

    usual = digest("a.c", loops.C)
    assert digest("b.c", f"/* A comment. */\n\n{loops.C}") == usual
    assert usual not in (digest("a.c", loops.C.replace("246", "245")), digest("a.c", loops.C, 1))


@pytest.mark.parametrize("spec", ["deque:capacity=3", "recycle", loops.in_c])
def test_saved_code_runs_from_an_empty_cache_with_no_compiler(tmp_path, monkeypatch, spec):
    strategy = resolve(Spec.parse(spec if isinstance(spec, str) else spec()))
    digest, heap = kept.keep(strategy, "malloc"), heap_of(load_graph("tree:n=200"), "malloc")
    order = trial_of(builds.built(strategy, "malloc"), heap).check().freed.tolist()
    kept.save(digest, tmp_path / "history")
    monkeypatch.setenv("DROPBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(subprocess, "run", None)
    assert not kept.has(digest)
    kept.restore(digest, tmp_path / "history")
    restored = builds.built(resolve(Spec("whatever"), kept=digest), "malloc")
    assert trial_of(restored, heap).check().freed.tolist() == order
    heap.close()


def test_damaged_saved_code_is_refused(tmp_path):
    digest = kept.keep(resolve(Spec("dfs")), "flat")
    kept.save(digest, tmp_path)
    saved = tmp_path / f"{digest}.zip"
    saved.write_bytes(saved.read_bytes().replace(b"ELF", b"ELK"))
    with pytest.raises(InputError, match="damaged"):
        kept.restore(digest, tmp_path)
    with pytest.raises(InputError, match="no digest"):
        resolve(Spec("dfs"), kept=f"../{digest}")
