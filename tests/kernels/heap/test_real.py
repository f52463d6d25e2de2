import os
import platform
import subprocess
import sys

import pytest
from loops import in_c
from runs import QUICK_OPTIONS, statuses

import dropbench


@pytest.mark.needs("cc", "mimalloc", "mimalloc3")
def test_a_loop_that_passes_its_check_and_then_leaks_gets_no_time_on_any_real_allocator(tmp_path):
    allocators = ["malloc", "mimalloc", f"lean-mimalloc:library={os.environ['DROPBENCH_TEST_MIMALLOC3']}"]
    loops = [f"{in_c()},label=right", f"{in_c(1, 'tires')},label=tires"]
    table = dropbench.run("tree:n=16K", loops, allocator=allocators, out=tmp_path, **QUICK_OPTIONS | {"workers": 1})
    assert [statuses(rows) for _, rows in table.groupby("allocator")] == [{"right": "ok", "tires": "leak"}] * 3
    assert table["detail"].str.contains("by the allocator's books").sum() == 3


STALE_BLOCKS = """
import ctypes
from dropbench.kernels.heap.real import reset_allocator
from dropbench.kernels.toolchain.load import on_kernel_thread
libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
def jumps():
    reset_allocator()
    blocks = [libc.malloc(600) for _ in range(3000)]
    for index in range(3000):
        libc.free(blocks[index * 1237 % 3000])
    reset_allocator()
    blocks = [libc.malloc(600) for _ in range(40)]
    return sum(later - earlier != 608 for earlier, later in zip(blocks, blocks[1:]))
print(on_kernel_thread(jumps))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
@pytest.mark.parametrize("cached", [0, 7, 16, 30])
def test_no_block_stays_in_glibcs_cache_however_many_that_holds(cached):
    environment = os.environ | {"GLIBC_TUNABLES": f"glibc.malloc.tcache_count={cached}"}
    ran = subprocess.run([sys.executable, "-c", STALE_BLOCKS], env=environment, capture_output=True, check=True)
    assert int(ran.stdout) <= 2  # The free space may be in a few pieces. Each stale block would be one more jump.
