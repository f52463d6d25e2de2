import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from invented_runs import HOST, invented_night
from reported_runs import HOSTILE, LONG, against_main, changed, notes, rows, said

from dropbench.reports.document import Link, pieces
from dropbench.reports.history.panels import positions
from dropbench.reports.history.review import RECENT_NIGHTS, Review
from dropbench.reports.history.site import page_of, write_site
from dropbench.reports.pages import write_report
from dropbench.results.history.folder import read_history, start_history

START = datetime(2026, 3, 1, 3, 17, tzinfo=UTC)


@pytest.fixture
def night(tmp_path):
    """Adds a night on which `x` takes this long, and gives the history's page."""
    start_history(tmp_path)
    history = read_history(tmp_path)

    def add(time, *, days=None, workload="a", strategy="x", **options):
        nonlocal history
        number = len(history.nights)
        options = {"noise": 0, "workers": 3, "commit": f"{number:07}", **options}
        added = START + timedelta(days=number if days is None else days)
        history = invented_night(history, {workload: {"dfs": 1, strategy: time}}, added=added, **options)
        return page_of(Review(history))

    return add


def section(page, title):
    return next(each for each in page.sections if each.title.startswith(title))


def test_a_first_night_has_no_verdict_and_an_unchanged_one_is_the_same_code(night):
    assert night(1).answer.headline.startswith("There is no verdict yet")
    assert said(night(1, machine=2).answer) == (
        "No change in the last 2 nights. On the latest night, 2 March 2026, 03:17 UTC, the verdicts were 2 “same code”."
    )


def test_a_regression_names_its_night_and_commits_until_it_is_mended(night):
    night(1)
    regression = "1 regression: x takes 10.0% more time on a since 2 March 2026, 03:17 UTC (0000000..0000001)."
    assert said(night(1.1).answer).startswith(regression)
    assert said(night(1.1).answer).startswith(regression)
    mended = night(1)
    assert said(mended.answer).startswith("1 improvement: x takes 9.1% less time")
    assert "drift" not in said(mended.answer)
    assert [row.cells[1] for row in section(mended, "Steps").table.rows] == ["-9.1%", "+10.0%"]


def test_a_drift_in_small_steps_long_ago_is_the_headline(night):
    for step in range(6):
        night(1.037**step)
    for _ in range(RECENT_NIGHTS):
        found = night(1.037**5).answer
    assert said(found).startswith(
        "Over the long run, x has drifted: on a, it takes 19.9% more time than on 1 March 2026."
    )
    assert rows(found.table)["a", "x"]["Long run"] == "+19.9%"


def test_a_failure_leads_and_leaves_a_cross(night):
    night(1)
    page = night("leak")
    assert page.answer.headline == "x failed on a on the latest night."
    assert "(leak): it broke." in notes(page.answer)
    assert section(page, "Night by night").charts[0].plot.failures == [1]


def test_a_break_and_a_replaced_reference_are_news_for_a_night_and_stay_on_record(night):
    night(1)
    assert "There is a break for a: fingerprint was f, and is g." in notes(night(1, fingerprint="g").answer)
    assert "its reference can no longer run" in notes(night(1, fingerprint="g", reference_fails=True).answer)
    page = night(1, fingerprint="g")
    assert not page.answer.notes
    assert len(section(page, "Breaks").terms) == 2
    assert section(page, "Night by night").charts[0].plot.breaks == [0.5]


def test_a_missing_night_is_a_gap_and_a_wrong_date_squashes_nothing(night, tmp_path):
    for days in (0, 0, 1, 5, 3650, 7):
        night(1, days=days)
    assert positions(read_history(tmp_path).nights) == [0, 1, 2, 6, 36, 37]


def test_a_night_of_format_1_is_shown_and_drawn_beside_later_ones(night, tmp_path):
    (old,) = (Path(__file__).parents[1] / "results/history/history-format-1/nights").iterdir()
    shutil.copy(old, tmp_path / "nights")
    history = read_history(tmp_path)
    page = page_of(Review(history))
    assert page.answer.headline.startswith("There is no verdict")
    assert all(row["Time"] for row in rows(page.answer.table).values())
    case = history.nights[0].cases[0]
    later = page_of(Review(invented_night(history, {case.workload: {case.cells[0].strategy: 1}})))
    (chart,) = section(later, "Night by night").charts
    assert (list(chart.plot.points), chart.plot.breaks) == ([0, max(chart.plot.ticks)], [max(chart.plot.ticks) - 0.5])


@pytest.mark.needs("chromium")
def test_the_site_reads_whole_and_links_the_nights_that_kept_their_pages(night, tmp_path, tab, check_page):
    for number, time in enumerate([1, 1, "crash", 1, 13.8]):
        host = changed(HOST, cpu="Chip 2") if number else HOST
        night(time, workload=LONG, strategy=HOSTILE, host=host, noise=0.03, fingerprint=str(number > 2))
    history = read_history(tmp_path)
    (tmp_path / "runs").mkdir()
    sample = write_report(against_main({"a": {"x": 1}}, folder=tmp_path / "sample")).parent
    pages = [shutil.copytree(sample, tmp_path / "runs" / history.nights[n].run) / "report.html" for n in (1, 3, 4)]
    answer, index = write_site(history)
    check_page(index)
    assert HOSTILE in tab.inner_text("h1")
    assert Link("5 March 2026, 03:17 UTC", str(pages[2].relative_to(tmp_path))) in pieces(answer.headline)

    check_page(pages[1])
    links = tab.evaluate("[...document.querySelectorAll('nav a')].map(link => link.href)")
    assert links == [page.as_uri() for page in (index, pages[0], pages[2])]
    shutil.rmtree(pages[0].parent)
    write_site(history)
    assert "Previous" not in pages[1].read_text()
    assert pages[1].read_text().count("<nav>") == 1
