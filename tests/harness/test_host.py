import pytest

from dropbench.harness.host import cgroup_limits


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        (
            "0::/batch/job/step",
            {"batch/job/step/memory.max": "max", "batch/job/memory.max": "512", "memory.max": "900"},
        ),
        ("0::/", {"memory.max": "512"}),
        ("0::/outside/a/container", {"memory.max": "512"}),
        ("5:cpu:/other\n4:memory:/batch/job", {"memory/batch/memory.limit_in_bytes": "512", "other/memory.max": "1"}),
    ],
)
def test_the_tightest_memory_limit_is_found_however_far_up_it_is(tmp_path, membership, limits):
    for name, text in {**limits, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert min(cgroup_limits(tmp_path / "membership", tmp_path)) == 512
