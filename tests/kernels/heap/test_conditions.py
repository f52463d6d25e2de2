"""The conditions under which a sample is taken."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from in_process import heap_of, trial
from runs import wait_until

from dropbench import load_graph
from dropbench.kernels.catalog import builds
from dropbench.kernels.heap.arena import HUGE_PAGE_BYTES
from dropbench.kernels.heap.heaps import SCRAMBLING_BRANCHES, FlatHeap
from dropbench.kernels.toolchain import link
from dropbench.kernels.toolchain.build import Build, compiled, generated
from dropbench.kernels.toolchain.load import Library, on_kernel_thread


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="needs transparent huge pages")
@pytest.mark.parametrize(("huge_pages", "flag"), [(True, "hg"), (False, "nh")])
def test_the_kernel_is_told_which_pages_to_give_a_flat_heap(huge_pages, flag):
    usual = heap_of(load_graph("list:n=9"))
    heap = FlatHeap(usual.image, usual.driver, huge_pages=huge_pages)
    mappings = re.findall(r"^(\w+)-(\w+) .*?VmFlags:(.*?)$", Path("/proc/self/smaps").read_text(), re.M | re.S)
    (flags,) = (flags for start, end, flags in mappings if int(start, 16) <= heap.addresses[0] < int(end, 16))
    assert flag in flags.split()
    assert heap.arena.start % HUGE_PAGE_BYTES == 0


@pytest.mark.parametrize("allocator", ["flat", "malloc"])
def test_each_sample_scrambles_the_predictor_afresh_after_its_heap_is_built(allocator, monkeypatch):
    heap, calls, call = heap_of(load_graph("tree:n=99"), allocator), [], Library.call
    loop = trial("dfs", heap)
    monkeypatch.setattr(Library, "call", lambda *given: (calls.append(given[1:]), call(*given))[1])
    for _ in range(2):
        loop.time_drop()
    scrambles = [index for index, (name, *_) in enumerate(calls) if name == "scramble_predictor"]
    assert [calls[index + 1][0] for index in scrambles] == ["warm", "warm"]
    (_, branches, seed), (_, _, other_seed) = (calls[index] for index in scrambles)
    assert branches == SCRAMBLING_BRANCHES
    assert seed != other_seed


def test_the_compiler_leaves_the_scrambling_branches_in():
    build = builds.driver("flat")
    compiled([build])
    code = str(link.linked(build.units(), build.exports).get_function("dropbench_scramble_predictor"))
    assert code.count("asm sideeffect") >= 4
    assert code.count("br i1") >= 5


# Each waits in its own way, and then claims to have taken an hour.
HOUR_NS = 3600 * 10**9
WAITING = f"""
declare i32 @sched_yield()
declare i32 @usleep(i32)
define i64 @dropbench_step_aside() {{ call i32 @sched_yield()  ret i64 {HOUR_NS} }}
define i64 @dropbench_sleep() {{ call i32 @sched_yield()  call i32 @usleep(i32 1000)  ret i64 {HOUR_NS} }}
"""


def test_time_lost_to_another_process_is_discounted_but_a_loops_own_sleep_is_not():
    library, cores = Library(*compiled([Build((generated(WAITING, ".ll"),))])), os.sched_getaffinity(0)
    with subprocess.Popen([sys.executable, "-Sc", "while True: pass"]) as rival:
        try:
            os.sched_setaffinity(rival.pid, {max(cores)})
            on_kernel_thread(lambda: os.sched_setaffinity(0, {max(cores)}))
            assert wait_until(lambda: library.time("step_aside") < 10**9)
            assert {library.time("sleep") for _ in range(10)} == {HOUR_NS}
        finally:
            rival.kill()
            on_kernel_thread(lambda: os.sched_setaffinity(0, cores))
