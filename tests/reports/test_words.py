import pytest

from dropbench.reports import words
from dropbench.reports.provenance import afresh


@pytest.mark.parametrize(
    ("time_ns", "text"), [(0.12346, "0.1235 ns"), (99.996, "100.0 ns"), (999.97, "1.000 µs"), (1.2344e12, "1,234 s")]
)
def test_a_time_has_four_significant_digits(time_ns, text):
    assert words.duration(time_ns) == text


@pytest.mark.parametrize(
    ("ratio", "change", "amount"),
    [
        (0.99, "-1.0%", "1.0% less time"),
        (1.004, "+0.4%", "0.4% more time"),
        (0.9999, "0.0%", "0.0% less time"),
        (0.0725, "-92.75%", "92.75% less time"),
        (0.0026, "-99.740%", "99.740% less time"),
        (13.8, "+1,280%", "1,280% more time"),
    ],
)
def test_a_ratio_is_always_a_change_from_the_baselines_time(ratio, change, amount):
    assert (words.change(ratio), words.amount(ratio)) == (change, amount)


@pytest.mark.parametrize(
    ("command", "fresh"),
    [
        ("dropbench run --out 'my runs' -s a", "dropbench run -s a"),
        ("dropbench run -s a '--out=my runs'", "dropbench run -s a"),
        ("dropbench time 'cc --out x' --out=a --out b", "dropbench time 'cc --out x'"),
        ("dropbench lean p --out a -- --out b", "dropbench lean p -- --out b"),
        ("dropbench.run(['tree'], ['dfs'])", "dropbench.run(['tree'], ['dfs'])"),
    ],
)
def test_a_pages_command_loses_only_its_own_out(command, fresh):
    assert afresh(command) == fresh
