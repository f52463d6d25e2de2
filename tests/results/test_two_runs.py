from pathlib import Path

import pytest
from invented_runs import HOST, invented

from dropbench.results.folder import read_run
from dropbench.results.two_runs import match


def verdicts(after, before=None, **options):
    old, new = invented({"tree": before or {"dfs": 1, "deque": 1}}), invented({"tree": after}, **options)
    return [shift.verdict for shift in match(old, new).shifts]


def test_stored_times_decide_nothing_however_far_apart():
    assert verdicts({"dfs": 1, "deque": 3}, noise=0.3) == ["same code", "no verdict"]


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"versions": {"numba": "1", "mimalloc": "3.4"}}, "not comparable"),
        ({"versions": {"numba": "1", "lean": "4.34"}}, "not comparable"),
        ({"variables": {"LEAN_CC": "clang"}}, "not comparable"),
        ({"versions": {"numba": "2"}, "cpu": "Chip 2", "name": "beta"}, "same code"),
    ],
)
def test_equal_code_on_another_allocator_or_lean_is_a_difference(changes, verdict):
    assert verdicts({"dfs": 1}, host=HOST.model_copy(update=changes)) == [verdict]


def test_another_placement_of_the_heap_is_a_difference():
    assert verdicts({"dfs": 1}, fingerprint="g") == ["not comparable"]


@pytest.mark.parametrize("before", [{"dfs": 1}, {"dfs": 1, "deque": 1}, {"dfs": 1, "deque": "leak"}])
def test_a_cell_that_failed_in_the_later_run_is_said_to_have_failed(before):
    assert verdicts({"dfs": 1, "deque": "crash"}, before) == ["same code", "crash"]


def test_a_mended_cell_is_told_from_a_changed_one():
    assert verdicts({"dfs": 1}, {"dfs": "crash"}) == ["failed before"]


def test_a_run_of_format_1_is_the_same_code_as_itself():
    run = read_run(Path(__file__).with_name("run-format-1"))
    assert match(run, run).table()["verdict"].tolist() == ["same code", "same code", "stack overflow"]
