import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from runs import command_on

import dropbench
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.profiler import layout
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.oracle import outcome

pytestmark = pytest.mark.needs("lean", "cc")


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    lean, program = find_lean(), tmp_path_factory.mktemp("known") / "known program"
    flags = [f"-I{lean.prefix}/include", lean.runtime, f"-Wl,-rpath,{lean.runtime.parent},--allow-shlib-undefined"]
    subprocess.run(["cc", Path(__file__).with_name("known.c"), *flags, "-pthread", "-o", program], check=True)
    return shlex.quote(str(program))


def test_counts_are_exact_over_threads_and_processes_and_captures_free_the_same(cli, known):
    ran = cli("profile", f"{known} 5000 100 && {known} 600 100", "--out", "out")
    assert ran.returncode == 0, ran.stderr
    found = json.loads(Path("out/profile.json").read_text())
    assert (found["calls"], found["threads"]) == (2 * (200 + 3), 4)
    assert (found["objects_freed"], found["largest_cascade"]) == (5600 + 2 * (600 + 5), 5000)
    assert found["kinds"] == {"constructor": 5600 + 2 * 602, "array": 2, "string": 2, "task": 2}
    assert {(each["least"], each["calls"]) for each in found["sizes"]} == {
        (1, 2),
        (2, 400),
        (4, 2),
        (512, 1),
        (4096, 1),
    }
    children = found["children"]
    assert [children[sort] for sort in ("surviving", "surviving_atomic", "persistent")] == [2, 2, 2]
    callers = {each["name"]: (each["calls"], each["objects"], each["largest"]) for each in found["callers"]}
    assert (callers["Known.short!"], callers["Known.long_list"]) == ((400, 1200, 3), (2, 5600, 5000))
    assert "dropbench time" in ran.stdout

    sample = dropbench.load_graph("out/sample.npz")
    assert (len(sample.roots), outcome(sample).freed.sum()) == (found["calls"], found["objects_freed"])
    assert sample.sizes[sample.tags == kinds.ARRAY].tolist() == [24 + 8 * 10] * 2
    assert set(sample.sizes[sample.tags == 1]) == {24}
    with np.load("out/sample.npz") as arrays:
        assert not any(b"secret" in array.tobytes() for array in arrays.values())
    assert dropbench.inspect("out/largest.npz")["freed"] == 5000


def test_a_long_run_is_sampled_within_the_cap_and_still_counted_exactly(known, tmp_path):
    found = dropbench.profile(f"{known} 3000000 200000", allocator="malloc", out=tmp_path, quiet=True)
    assert (found["calls"], found["largest_cascade"]) == (400_003, 3_000_000)
    assert found["largest"]["objects_freed"] == pytest.approx(layout.LARGEST_ROOM / 3, abs=1)
    assert found["sample"]["objects"] < layout.WINDOWS * layout.WINDOW_ENTRIES // 2
    assert "met the cap" in (tmp_path / "report.html").read_text()
    assert min(found[f"{activity}_share"] for activity in ("loop", "free", "allocate")) > 0


def test_a_command_that_writes_is_run_again_only_with_prepare(cli, known):
    Path("numbers").write_text("9 1")
    command = f"echo ran >> log; xargs {known}"
    refused = cli("profile", command, "--input", "numbers")
    assert (refused.returncode, Path("log").read_text()) == (2, "ran\n")
    assert "--prepare" in refused.stderr
    assert cli("profile", command, "--input", "numbers", "--prepare", "rm log", "--out", "out").returncode == 0
    assert json.loads(Path("out/profile.json").read_text())["largest_cascade"] == 9

    assert cli(*command_on(Path("out/report.html"))).returncode == 0
    (afresh,) = Path("dropbench-runs").glob("*/profile.json")
    assert json.loads(afresh.read_text())["largest_cascade"] == 9


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["true"], 2, "no Lean process"),
        (["echo oh no; exit 4"], 3, "status 4; its output ends: oh no"),
        (["true", "--out", ".."], 2, "holds other files"),
    ],
)
def test_what_cannot_be_profiled_gets_its_cause_and_leaves_nothing(cli, arguments, status, message):
    ran = cli("profile", *arguments)
    assert (ran.returncode, list(Path().iterdir())) == (status, [])
    assert message in ran.stderr
