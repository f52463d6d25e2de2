import re
import shutil
from datetime import timedelta

import matplotlib as mpl
import pytest
from invented_runs import HOST, capacity_sweep, invented
from playwright.sync_api import sync_playwright

from dropbench.reports.history.answer import Review
from dropbench.reports.history.charts import Panels
from dropbench.reports.history.site import write_site
from dropbench.reports.pages import write_report
from dropbench.results.history.folder import History
from dropbench.results.history.night import night_of

HOSTILE = "<img src=x onerror=a()>$_$木"
LONG = "/a/very/long/path" * 20


def history_of(folder, ratios, days):
    nights = []
    for number, (ratio, day) in enumerate(zip(ratios, days, strict=True)):
        host = HOST.model_copy(update={"cpu": "Chip 2"}) if number == 0 else HOST
        run = invented({LONG: {"dfs": 1, HOSTILE: ratio, "control": 1}}, kind="nightly", seed=number, host=host)
        nights.append(night_of(run, str(number), run.plan.created + timedelta(days=day)))
    return Review(History(folder, nights, []))


def dots(folder):
    times = {LONG: {"dfs": 1, HOSTILE: 0.5, "floor": 0.3}, "list": {"dfs": 1, HOSTILE: "crashed", "floor": 0.9}}
    return write_report(invented(times, folder=folder, measure="churn", phases=["build_ns", "walk_ns", "drop_ns"]))


def heat_map(folder):
    own = {"dfs": 1, HOSTILE[:25]: 0.5, HOSTILE: "crashed", LONG: 1.2, "d": 3}
    return write_report(invented({HOSTILE: own, LONG: own}, folder=folder))


def sweep(folder):
    return write_report(capacity_sweep({HOSTILE: [1, "crashed", 0.5, 0.5], LONG: [1, 1, 1, 1]}, folder=folder))


def history(folder):
    return write_site(history_of(folder, [1, 1, 1, "crashed", 1.3, 1.3], [0, 1, 2, 3, 7, 8]))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.needs("chromium")
@pytest.mark.parametrize("write", [dots, heat_map, sweep, history])
def test_a_page_needs_no_network_fits_a_phone_and_keeps_labels_as_text(browser, tmp_path, write):
    address = write(tmp_path).as_uri()
    page = browser.new_context(offline=True, viewport={"width": 375, "height": 700}).new_page()
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address)
    assert (requests, complaints) == ([address], [])
    assert page.locator("img, script").count() == 0
    assert HOSTILE in page.inner_text("table")
    assert any(HOSTILE in text for text in page.locator("figure").all_text_contents())
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator("svg").first.bounding_box()["width"] > 300
    tops = [page.locator(part).first.bounding_box()["y"] for part in ("h1", "svg", "footer")]
    assert tops == sorted(tops)


@pytest.mark.parametrize(
    ("times", "options", "charts", "text"),
    [
        ({"a": {"dfs": 1}}, {}, 0, "dfs takes"),
        ({"a": {"dfs": "crashed", "b": "crashed"}}, {}, 0, "Every cell failed"),
        ({"a": {"dfs": "crashed", "b": 1, "c": 2}}, {}, 1, "Without the baseline"),
        ({"a": {"dfs": 1, "b": 1}}, {"workers": 0, "settings": {"workers": 3}}, 0, "as <code>--out</code>"),
        ({"a": {"dfs": 1, "b": 2}}, {"settings": {"runner": "pyperf"}}, 1, "no verdict"),
        ({"a": {"dfs": 1, "b": 2}}, {"measure": "program", "counts": lambda _: {}}, 2, "µs"),
        ({"a": {"dfs": 1, "b": 2}}, {"measure": "churn", "phases": ["build_ns", "walk_ns"]}, 2, ">Walk<"),
        ({"a": {"dfs": 1, "b": 2}, "c": {"dfs": 1, "b": "timed out"}}, {}, 2, "b: timed out</text>"),
        ({"a:k=x": {"dfs": 1, "b": 2}, "a:k=y": {"dfs": 1, "b": 0.5}}, {"kind": "sweep", "workers": 1}, 1, "By k"),
        ({"a": {"dfs": "crashed", "b:capacity=1": 1, "b:capacity=2": 1}}, {"kind": "sweep"}, 0, "crashed"),
    ],
)
def test_an_odd_run_still_has_a_page(tmp_path, times, options, charts, text):
    page = write_report(invented(times, folder=tmp_path, **options)).read_text()
    assert page.count("<svg") == charts
    assert text in page
    assert not re.search(r"\bnan\b", page, re.IGNORECASE)


def test_hundreds_of_cells_are_all_in_the_table_and_the_chart_says_it_has_fewer(tmp_path):
    times = {f"w{number}": {"dfs": 1, "b": 1 + number / 100} for number in range(100)}
    page = write_report(invented(times, folder=tmp_path, workers=3)).read_text()
    assert all(f">{title}</th>" in page for title in times)
    assert ">w99</text>" in page
    assert ">w1</text>" not in page
    assert "the table has all" in page


def test_drawing_neither_heeds_nor_changes_the_callers_settings(tmp_path):
    with mpl.rc_context({"text.usetex": True}):
        write_report(invented({"a": {"dfs": 1, "b": 2}}, folder=tmp_path))
        assert mpl.rcParams["text.usetex"]


def test_a_missing_night_is_a_gap_and_two_on_one_day_stay_apart(tmp_path):
    assert Panels(history_of(tmp_path, [1] * 4, [0, 0, 1, 5])).xs == [0, 1, 2, 6]
