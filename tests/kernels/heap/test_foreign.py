"""Standing in for the `free` of native loops, wherever that is defined."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from runs import COMMAND, QUICK_OPTIONS, statuses

import dropbench
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import STRATEGIES
from dropbench.kernels.lean.installation import find_lean

# The plain loop, as a runtime's own. It reaches mi_free through no slot, as it would a function of its own file.
RUNTIME = """
#include <dlfcn.h>
#include <stdint.h>
static volatile uintptr_t hidden;
__attribute__((constructor)) static void start(void) { hidden = ~(uintptr_t)dlsym(RTLD_DEFAULT, "mi_free"); }
#define mi_free(block) ((void (*)(void *))~hidden)(block)
#include "plain.c"
void lean_dec_ref_cold(lean_object *object) { drop(object, 0); }
void lean_init_task_manager_using(unsigned threads) {}
"""


@pytest.mark.needs("lean", "cc", "mimalloc3")
def test_the_loop_of_a_lean_with_its_own_mimalloc_is_checked_and_timed(tmp_path):
    headers = shutil.copytree(find_lean().prefix / "include/lean", tmp_path / "include/lean")
    (headers / "config.h").write_text((headers / "config.h").read_text() + "#define LEAN_MIMALLOC\n")
    (headers / "mimalloc.h").write_text("#include <stddef.h>\nvoid *mi_malloc_small(size_t);\n")
    for folder in ("bin", "lib/lean"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "bin/lean").write_text(f"#!/bin/sh\necho {tmp_path}\n")
    (tmp_path / "bin/lean").chmod(0o755)
    mimalloc = Path(os.environ["DROPBENCH_TEST_MIMALLOC3"])
    includes = [f"-I{tmp_path}/include", f"-I{STRATEGIES['plain-c'].path.parent}", "-D_GNU_SOURCE", "-DNDEBUG"]
    linking = ["-Wl,--no-as-needed", mimalloc, f"-Wl,-rpath,{mimalloc.parent}", "-shared", "-fPIC"]
    runtime = tmp_path / "lib/lean/libleanshared.so"
    subprocess.run(["cc", *includes, "-xc", "-", "-xnone", *linking, "-o", runtime], input=RUNTIME.encode(), check=True)

    def run(*options):
        environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        command = [*COMMAND, "run", "-s", "lean", "--workers", "1", "--budget", "0.05", "--no-instructions", *options]
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    ran = run("-w", "dag:n=2K,atomic=0.5", "-a", "lean-mimalloc", "--out", "out")
    assert statuses(pd.read_csv(tmp_path / "out/summary.csv")) == {"lean": "ok"}, ran.stderr
    assert "use -a lean-mimalloc" in run("-w", "tree", "-a", "malloc").stderr


@pytest.mark.needs("lean", "cc", "mimalloc3")
def test_dfs_takes_what_a_c_loop_hands_back_where_leans_runtime_cannot(tmp_path):
    allocator = f"lean-mimalloc:library={os.environ['DROPBENCH_TEST_MIMALLOC3']}"
    table = dropbench.run("mix:n=2K", "plain-c", allocator=allocator, out=tmp_path, **QUICK_OPTIONS | {"workers": 1})
    assert statuses(table) == {"plain-c": "ok"}


AS_IF_NOT_POSITION_INDEPENDENT = """
import ctypes, sys
from dropbench.kernels.heap import foreign
foreign.PROCESS = ctypes.CDLL("libc.so.6")
freed = []
stand_in = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(freed.append)
library = foreign.open_library(sys.argv[1])
with foreign.interposed_free(ctypes.cast(stand_in, ctypes.c_void_p).value, None):
    library.frees(0)
print(len(freed))
"""


@pytest.mark.needs("cc", "mimalloc")
def test_a_preloaded_free_is_stood_in_for_where_python_names_another_as_debians_does(tmp_path):
    source = b"void free(void *); void frees(void *block) { free(block); }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "frees.so"], input=source, check=True)
    command = [sys.executable, "-c", AS_IF_NOT_POSITION_INDEPENDENT, tmp_path / "frees.so"]
    environment = os.environ | {"LD_PRELOAD": " ".join(allocator_of("mimalloc").preloads())}
    assert subprocess.run(command, env=environment, capture_output=True, text=True).stdout == "1\n"
