import pytest
from invented_runs import invented
from reported_runs import HOSTILE, LONG, notes, rows

from dropbench.reports.comparison.two_runs import page_of, write_comparison
from dropbench.results.statistics import Estimate
from dropbench.results.two_runs import match


def answer(comparison, folder):
    return page_of(comparison, folder, "dropbench compare a b").answer


def test_stored_times_are_shown_with_no_verdict_and_the_way_to_get_one(tmp_path):
    comparison = match(invented({"a": {"x": 1}}, noise=0), invented({"a": {"x": 2}}, noise=0))
    found = answer(comparison._replace(shifts=[comparison.shifts[0]._replace(detail="Do this.")]), tmp_path)
    assert found.headline.startswith("There is no verdict")
    assert notes(found) == "There is no verdict on a. Do this."
    row = {"Strategy": "x", "Verdict": "no verdict", "Before": "1.000 ns", "After": "2.000 ns"}
    assert rows(found.table) == {("a", "x"): row}


def test_a_cell_that_is_new_and_failed_is_said_to_have_failed(tmp_path):
    found = answer(match(invented({"a": {"x": 1, "gone": 1}}), invented({"a": {"x": 1, "y": "leak"}})), tmp_path)
    assert found.headline == "y fails on a."
    assert notes(found) == "y has no time on a (leak): it broke. In one run only: gone on a."


@pytest.mark.needs("chromium")
def test_the_page_of_a_fresh_timing_reads_whole(tmp_path, check_page):
    before, after = (invented({LONG: {"dfs": 1, HOSTILE: time, "y": "leak"}}) for time in (1, 2))
    comparison = match(before, after)
    same, changed, failed = comparison.shifts
    timed = changed._replace(verdict="slower", estimate=Estimate(1.1, 1.09, 1.11), before_ns=1000, after_ns=1100)
    fresh = invented({"a": {"x": 1}}, folder=tmp_path)
    found = write_comparison(comparison._replace(shifts=[same, timed, failed], fresh=fresh), tmp_path, "c --out d")
    assert found.headline.startswith("1 regression against the earlier run")
    assert (tmp_path / "summary.md").read_text().endswith("```\nc\n```\n")
    check_page(tmp_path / "report.html")
