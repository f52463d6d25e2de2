"""Putting a loop into a running program. The stand-in is built in ways that no Lean at hand is."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from dropbench import CellError, InputError
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.strategies import resolve
from dropbench.kernels.lean.export import write_object
from dropbench.kernels.lean.installation import Lean, find_lean
from dropbench.kernels.lean.preload import preload, scout
from dropbench.kernels.lean.runtimes import Runtime, require_called, runtimes_in
from dropbench.workloads.spec import Spec

pytestmark = pytest.mark.needs("lean", "cc")

STRUCTURES, CELLS = 80, 300  # Each ends in one external, which only the runtime's own loop can release.
MIMALLOC_H = """
#include <stddef.h>
void *mi_malloc(size_t), *mi_malloc_small(size_t), mi_free(void *);
"""


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    """Lean's headers as an official build has them."""
    prefix = tmp_path_factory.mktemp("official")
    headers = shutil.copytree(find_lean().prefix / "include/lean", prefix / "include/lean")
    with (headers / "config.h").open("a") as config:
        config.write("#define LEAN_MIMALLOC\n")
    (headers / "mimalloc.h").write_text(MIMALLOC_H)
    return Lean(prefix)


def stand_in(lean, path, *flags):
    source = Path(__file__).with_name("stand_in.c")
    subprocess.run(["cc", "-DNDEBUG", f"-I{lean.prefix}/include", source, *flags, "-pthread", "-o", path], check=True)
    return path


def run(program, library=None, notes=None):
    environment = os.environ | {"LD_PRELOAD": str(library or "")}
    if notes:
        notes.mkdir()
        environment["DROPBENCH_NOTES"] = str(notes)
    printed = subprocess.run([program], env=environment, capture_output=True, text=True, check=True).stdout
    return dict(zip(("stock_calls", "finalized", "blocks_out"), map(int, printed.split()), strict=False))


def ours(name):
    return resolve(Spec.parse(name))


@pytest.mark.parametrize(
    "flags", ["-O0 -no-pie", "-O2 -fcf-protection -fstack-protector-all", "-Os -Wl,-z,now", "-O2 -DAWKWARD_ENTRY"]
)
def test_a_loop_takes_over_whatever_the_prologue(official, tmp_path, flags):
    program = stand_in(official, tmp_path / "program", *flags.split())
    assert run(program, scout(), tmp_path / "stock")["stock_calls"] == STRUCTURES * (CELLS + 1)
    (runtime,) = runtimes_in(tmp_path / "stock")
    assert runtime.has_mimalloc
    counts = run(program, preload(ours("dfs"), None, [runtime]), tmp_path / "ours")
    assert counts == {"stock_calls": STRUCTURES, "finalized": STRUCTURES, "blocks_out": 0}
    require_called(tmp_path / "ours")


@pytest.mark.parametrize("name", ["recycle", "plain-c"])
def test_a_lean_with_its_own_mimalloc_gets_every_block_back_from_threads_that_end(official, tmp_path, name):
    program = stand_in(official, tmp_path / "program", "-O2")
    library = preload(ours(name), allocator_of("mimalloc"), [Runtime.at(program)])
    assert run(program, library) == {"stock_calls": STRUCTURES, "finalized": STRUCTURES, "blocks_out": 0}


def test_such_a_lean_takes_no_other_allocator(official, tmp_path):
    runtimes = [Runtime.at(stand_in(official, tmp_path / "program"))]
    with pytest.raises(InputError, match="has mimalloc built in"):
        preload(None, allocator_of("malloc"), runtimes)


def test_an_exported_object_links_and_recycles(official, tmp_path):
    """The linker wraps only calls between files, so the stand-in is just the runtime here."""
    flag = write_object(ours("recycle"), official, tmp_path / "loop.o")
    (tmp_path / "main.c").write_text("""
        #include <stdlib.h>
        #include <lean/lean.h>
        int main(void) {
            lean_object *first = lean_alloc_ctor(0, 0, 8);
            lean_dec(first);
            return lean_alloc_ctor(0, 0, 8) != first || lean_alloc_ctor(0, 0, 8) == first;
        }""")
    stand_in(official, tmp_path / "runtime.o", "-c", "-Dmain=unused")
    link = ["cc", "-DNDEBUG", f"-I{official.prefix}/include", "main.c", "runtime.o", "loop.o", flag, "-o", "main"]
    subprocess.run(link, cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "main"], env=os.environ | {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}, check=True)


def test_a_program_that_was_rebuilt_or_stripped_is_never_taken_for_patched(tmp_path):
    program = stand_in(find_lean(), tmp_path / "program", "-O2")
    library = preload(ours("dfs"), None, [Runtime.at(program)])
    assert run(program, library)["stock_calls"] == STRUCTURES
    rebuilt = stand_in(find_lean(), tmp_path / "rebuilt", "-O1")
    assert run(rebuilt, library, tmp_path / "rebuilt-notes")["stock_calls"] > STRUCTURES
    with pytest.raises(CellError, match="rebuilt differs from the stock run's"):
        require_called(tmp_path / "rebuilt-notes")
    run(stand_in(find_lean(), tmp_path / "stripped", "-s"), scout(), tmp_path / "stripped-notes")
    with pytest.raises(InputError, match="without stripping"):
        runtimes_in(tmp_path / "stripped-notes")


def test_a_command_with_no_lean_is_named_as_such(tmp_path):
    run("true", scout(), tmp_path / "notes")
    with pytest.raises(InputError, match="started no Lean process"):
        runtimes_in(tmp_path / "notes")


# A runtime that fills blocks of every size, the smallest first, and checks them before it frees them.
EVERY_SIZE = """
#include <stdlib.h>
#include <string.h>
const char *volatile unused;
void lean_dec_ref_cold(void *object) { unused = object, unused = 0; }
__attribute__((noipa)) void free_sized(void *block, size_t size) { unused = block, free(block); }
int main(void) {
    static unsigned char *blocks[40000];
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 40000; i++) blocks[i] = memset(malloc(i % 1100 / (1 + round)), i, i % 1100 / (1 + round));
        for (int i = 0; i < 40000; i++) {
            for (int at = 0; at < i % 1100 / (1 + round); at++) if (blocks[i][at] != (unsigned char)i) return 1;
            free_sized(blocks[i], i % 1100 / (1 + round));
        }
    }
}
"""


@pytest.mark.needs("mimalloc", "mimalloc3")
@pytest.mark.parametrize(
    "allocator", ["malloc", "mimalloc", f"mimalloc:library={os.getenv('DROPBENCH_TEST_MIMALLOC3')}"]
)
def test_recycled_blocks_of_every_size_never_overlap(tmp_path, allocator):
    subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "program"], input=EVERY_SIZE, text=True, check=True)
    library = preload(ours("recycle"), allocator_of(allocator), [Runtime.at(tmp_path / "program")])
    run(tmp_path / "program", library, tmp_path / "notes")
    assert (tmp_path / "notes/patched").exists()


# It exits with 0 only if the runtime's own loop, which would visit the ref's field again, never sees the ref.
ONE_REF = """
#include <stdlib.h>
__attribute__((noipa)) void lean_dec_ref_cold(void *object) { exit(1); }
int main(void) {
    size_t *block = malloc(24);
    block[0] = 16, block[1] = (size_t)253 << 56 | 1, block[2] = 1;
    lean_dec_ref_cold(block + 1);
}
"""


def test_a_ref_that_a_strategy_releases_is_not_visited_again_by_leans_loop(tmp_path):
    subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "program"], input=ONE_REF, text=True, check=True)
    source = "from dropbench.kernels.objects import release\ndef drop(root, parameter):\n    release(root)"
    (tmp_path / "own_fields.py").write_text(source)
    library = preload(ours(str(tmp_path / "own_fields.py")), None, [Runtime.at(tmp_path / "program")])
    assert subprocess.run([tmp_path / "program"], env=os.environ | {"LD_PRELOAD": str(library)}).returncode == 0
