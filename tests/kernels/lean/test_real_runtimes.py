import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from runs import QUICK, QUICK_OPTIONS, statuses

import dropbench
from dropbench.kernels.lean.export import LINK_FLAG, export_build
from dropbench.kernels.lean.installation import Lean, find_lean
from dropbench.kernels.toolchain import cache, link
from dropbench.kernels.toolchain.build import compiled
from dropbench.results.folder import read_run
from dropbench.workloads.spec import Spec

EVERYTHING = "mix:n=20K,surviving=0.1,persistent=0.1,atomic=0.2,placement=shuffled"

# For heaps of constructors with plain counts.
C_LOOPS = """
#include <stdint.h>
#include <stdlib.h>
void drop(void *object, size_t twice) {
    uintptr_t *words = object;
    for (int i = 1; i <= ((unsigned char *)object)[6]; i++)
        if (!(words[i] & 1) && --*(int *)words[i] == 0) drop((void *)words[i], 0);
    void *volatile block = words - 1;
    free(block);
    if (twice) free(block);
}
void crash(void *object, size_t parameter) { abort(); }
"""


@pytest.mark.needs("cc", "mimalloc")
def test_a_c_loop_is_verified_like_ours_and_its_crash_costs_one_cell(tmp_path):
    library = tmp_path / "loops.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", library], input=C_LOOPS.encode(), check=True)
    loops = [f"{library}:label=c", f"{library}:symbol=crash,label=crash", f"{library}:parameter=1,label=twice"]
    table = dropbench.run(
        "dag:n=2K", ["dfs", *loops], allocator="malloc,mimalloc", out=tmp_path / "out", **QUICK_OPTIONS
    )
    for _, rows in table.groupby("allocator"):
        assert statuses(rows) == {"dfs": "ok", "c": "ok", "crash": "crash", "twice": "double free"}
    with pytest.raises(dropbench.InputError, match="cannot load 'dorp'"):
        dropbench.run("tree", f"{library}:symbol=dorp")
    with pytest.raises(dropbench.InputError, match="cannot run on flat"):
        dropbench.run("tree", library, allocator="flat")


@pytest.mark.needs("lean")
def test_dfs_frees_in_the_order_of_leans_own_loop():
    ours, leans = (dropbench.inspect(EVERYTHING, strategy, order=True) for strategy in ("dfs", "lean"))
    assert len(ours["finalizer_order"]) > 10
    assert ours["finalizer_order"] == leans["finalizer_order"]
    assert ours["order"] == leans["order"]


@pytest.mark.needs("lean", "mimalloc")
def test_leans_loop_frees_its_own_library_on_both_allocators(tmp_path):
    prelude = find_lean().prefix / "lib/lean/Init/Prelude.olean"
    table = dropbench.run(prelude, ["lean", "adaptive"], allocator="malloc,mimalloc", out=tmp_path, **QUICK_OPTIONS)
    assert table["status"].tolist() == ["ok"] * 4
    assert table["objects"].min() > 50_000
    assert {"lean", "mimalloc"} <= read_run(tmp_path).workers[0].host.versions.keys()


@pytest.mark.needs("lean", "mimalloc")
def test_exported_loops_free_every_kind_in_a_threaded_lean_program(cli, tmp_path):
    program = Path(__file__).with_name("every_kind.lean")
    result = cli("lean", program, "-s", "adaptive", "-s", "deque", *QUICK, "--out", "out", "--", "40000", "a, b=c")
    assert result.returncode == 0, result.stdout + result.stderr
    assert statuses(pd.read_csv(tmp_path / "out/summary.csv")) == {"lean": "ok", "adaptive": "ok", "deque": "ok"}


@pytest.mark.needs("lean")
def test_an_exported_loop_is_the_one_that_lean_calls(cli, tmp_path):
    (tmp_path / "trap.py").write_text("def drop(root, parameter):\n    raise ValueError")
    (tmp_path / "p.lean").write_text('def main (a : List String) : IO Unit := IO.println (a.map (· ++ "!"))')
    assert cli("export", "trap.py", "-o", "trap.o").returncode == 0
    lean = find_lean()
    lean.run("lean", "--c=p.c", "p.lean").check_returncode()
    lean.run("leanc", "p.c", "trap.o", LINK_FLAG, "-o", "p").check_returncode()
    assert subprocess.run(["./p", "x"], capture_output=True).returncode < 0
    assert "yardstick" in cli("export", "floor", "-o", "floor.o").stderr


@pytest.mark.needs("lean")
@pytest.mark.parametrize(
    ("setting", "free"), [("", "free"), ("LEAN_MIMALLOC", "mi_free"), ("LEAN_SMALL_ALLOCATOR", None)]
)
def test_an_export_frees_as_leans_headers_say(tmp_path, setting, free):
    headers = shutil.copytree(find_lean().prefix / "include/lean", tmp_path / "include/lean")
    (headers / "config.h").write_text(f"#define {setting}\n" if setting else "")
    if free is None:
        with pytest.raises(dropbench.InputError, match="cannot tell"):
            export_build(Spec("dfs"), Lean(tmp_path))
        return
    build = export_build(Spec("adaptive"), Lean(tmp_path))
    compiled([build])
    module = link.linked(build.units(), build.exports)
    needed = {each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")}
    assert needed == {free, "__real_lean_dec_ref_cold"}
    assert not list(module.global_variables)  # Nothing for threads to share.


# An array of pairs that share one leaf, with no size prefix. It exits with 0 if each is freed once, by its own address.
WITHOUT_PREFIXES = """
#include <stdint.h>
#include <stdlib.h>
enum { PAIRS = 50000 };
static uint64_t leaf[2], pairs[PAIRS][3], array[3 + PAIRS], frees;
static uint64_t header(uint64_t tag, uint64_t fields, uint64_t count) { return tag << 56 | fields << 48 | count; }
void __wrap_lean_dec_ref_cold(void *);
void __real_lean_dec_ref_cold(void *object) { abort(); }
void mi_free(uint64_t *object) {
    int is_pair = (uintptr_t)object - (uintptr_t)pairs < sizeof pairs && (object - *pairs) % 3 == 0;
    if (!(is_pair || object == leaf || object == array) || !object[1]) abort();
    object[1] = 0, frees++;
}
int main(void) {
    leaf[0] = header(0, 1, PAIRS), leaf[1] = 1;
    array[0] = header(246, 0, 1), array[1] = array[2] = PAIRS;
    for (int i = 0; i < PAIRS; i++) {
        uint64_t *pair = pairs[i * 7919 % PAIRS];
        pair[0] = header(0, 2, 1), pair[1] = 1, pair[2] = (uintptr_t)leaf, array[3 + i] = (uintptr_t)pair;
    }
    __wrap_lean_dec_ref_cold(array);
    return frees != PAIRS + 2;
}
"""


@pytest.mark.needs("lean", "cc")
def test_an_export_for_a_lean_with_mimalloc_frees_each_object_by_its_own_address(tmp_path):
    headers = shutil.copytree(find_lean().prefix / "include/lean", tmp_path / "include/lean")
    (headers / "config.h").write_text("#define LEAN_MIMALLOC\n")
    (entry,) = compiled([export_build(Spec("adaptive"), Lean(tmp_path))])
    (tmp_path / "loop.o").write_bytes(cache.read(entry))
    (tmp_path / "main.c").write_text(WITHOUT_PREFIXES)
    subprocess.run(["cc", "main.c", "loop.o", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"]).returncode == 0
