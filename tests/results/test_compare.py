import pytest
from invented_runs import HOST, OBJECTS, invented

from dropbench.results.compare import compare_runs


def verdicts(before, after, counts=None, code="b", **options):
    old = invented({"tree": before}, counts=counts and counts[0], seed=1)
    new = invented({"tree": after}, counts=counts and counts[1], code=code, **options)
    return [shift.verdict for shift in compare_runs(old, new).shifts]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ((1, 1, 1), ["same", "same"]),
        ((2, 2, 2), ["same", "same"]),
        ((1, 1.08, 1), ["same", "slower"]),
        ((0.6, 0.6, 0.5), ["slower", "slower"]),
        ((1.5, 2, 2), ["faster", "same"]),
    ],
)
def test_with_the_control_the_host_does_not_matter(after, expected):
    names = ("dfs", "deque", "control")
    assert verdicts(dict.fromkeys(names, 1), dict(zip(names, after, strict=True))) == expected


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ((1.15, 1.15), ["unclear", "unclear"]),
        ((1.01, 1.12), ["unclear", "slower"]),
        ((1.4, 1.02), ["slower", "unclear"]),
        ((0.95, 1.04), ["unclear", "unclear"]),
        ((1.6, 1.6), ["slower", "slower"]),
        ((1.2, 2.4), ["unclear", "slower"]),
    ],
)
def test_without_it_a_change_is_blamed_only_where_the_host_cannot_explain_it(after, expected):
    assert verdicts({"dfs": 1, "deque": 1}, dict(zip(("dfs", "deque"), after, strict=True))) == expected


def test_instruction_counts_tell_which_cell_changed():
    old, new = ({"dfs": 50, "deque": deque} for deque in (60, 70))
    counts = [lambda title, own=own: {"objects": OBJECTS, "instructions": own[title]} for own in (old, new)]
    assert verdicts({"dfs": 1, "deque": 1}, {"dfs": 0.9, "deque": 1}, counts) == ["unclear", "slower"]


@pytest.mark.parametrize("after", [(3, 3), (0.4, 0.45), (1, 1.1)])
def test_identical_code_is_not_called_faster_or_slower(after):
    times = dict(zip(("dfs", "deque"), after, strict=True))
    assert verdicts({"dfs": 1, "deque": 1}, times, code="a") == ["same code"] * 2


@pytest.mark.parametrize(("workers", "verdict"), [(0, "not enough data"), (2, "not enough data"), (4, "slower")])
def test_a_partial_run_gets_a_valid_test_or_none(workers, verdict):
    found = verdicts({"dfs": 1, "control": 1}, {"dfs": 1.5, "control": 1}, workers=workers, settings={"workers": 10})
    assert found == [verdict]


def test_a_mended_cell_is_not_taken_for_an_unfinished_one():
    assert verdicts({"dfs": "crashed", "control": 1}, {"dfs": 1, "control": 1}) == ["failed before"]


@pytest.mark.parametrize(
    ("times", "options", "code", "text"),
    [
        ({"tree": {"dfs": 1, "deque": 1}}, {}, 0, "No change is shown"),
        ({"tree": {"dfs": 1, "deque": 1.5}}, {"code": "b"}, 1, "One regression: deque on tree is 1.50x slower."),
        ({"tree": {"dfs": 1, "deque": "crashed"}}, {"code": "b"}, 3, "deque on tree (crashed)"),
        ({"tree": {"dfs": 1}, "list": {"dfs": 1}}, {}, 0, "In one run only: deque on tree and dfs on list."),
        ({"tree": {"dfs": 1}}, {"definition": {"n": "2000"}}, 2, "not comparable: on tree, n was 1000, and is 2000"),
        ({"tree": {"dfs": 1}}, {"host": HOST.model_copy(update={"cpu": "Chip 2"})}, 2, "cpu was Chip 1"),
        ({"list": {"dfs": 1}}, {}, 2, "not comparable"),
    ],
)
def test_the_command_says_and_exits_what_it_found(cli, tmp_path, times, options, code, text):
    invented({"tree": {"dfs": 1, "deque": 1}}, folder=tmp_path / "a", definition={"n": "1000"}, noise=0)
    invented(times, folder=tmp_path / "b", **{"definition": {"n": "1000"}, "noise": 0, **options})
    result = cli("compare", "a", "b")
    assert result.returncode == code
    assert text in result.stdout + result.stderr


def test_a_copied_file_of_samples_is_named_and_not_counted_twice(cli, tmp_path):
    samples = invented({"tree": {"dfs": 1, "deque": 1}}, folder=tmp_path / "a").folder / "samples"
    (samples / "all copy.json").write_bytes((samples / "all.json").read_bytes())
    result = cli("report", "a")
    assert result.returncode == 2
    assert "all copy.json hold the same worker's samples" in result.stderr
