import subprocess
from pathlib import Path

import pandas as pd
import pytest
from runs import QUICK, QUICK_OPTIONS, statuses

import dropbench
from dropbench.kernels.lean.installation import find_lean
from dropbench.results.folder import read_run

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
