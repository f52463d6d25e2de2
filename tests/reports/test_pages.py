import os
import re
import subprocess
import sys
from dataclasses import replace

import matplotlib as mpl
import pytest
from chromium import faults_of
from invented_runs import capacity_sweep, invented, timed
from reported_runs import HOSTILE, LONG, TURNS, against_main, changed, of_commands, page

from dropbench.reports.pages import write_report
from dropbench.reports.run.details import COUNTS


def heaps(folder):
    times = {
        LONG: {"dfs": 1, HOSTILE: 0.002, "floor": 0.001},
        "list": {"dfs": 1, HOSTILE: "stack overflow", "floor": 13.8},
    }
    counts = dict.fromkeys(COUNTS, 4_194_300) | {"instructions": 1e9}
    phases = ["build_ns", "walk_ns", "drop_ns"]
    return write_report(invented(times, folder=folder, measure="churn", phases=phases, counts=lambda _: counts))


def commands(folder):
    (folder / "output").mkdir()
    (folder / "output" / "1-2-stdout.txt").write_text(HOSTILE)
    times = {"tree": {"lean": 1, "x": 0.5}, f"lean {HOSTILE}": {"lean": 1, "x": 0.96, LONG: 1.01}}
    return write_report(of_commands(times, changed(TURNS, endings={0: f"{HOSTILE}\n{LONG}"}), folder=folder, noise=0.2))


def against(folder):
    return write_report(against_main({HOSTILE: {"dfs": 1, "x": 1.07}}, same_code=["dfs"], folder=folder))


def sweep(folder):
    run = capacity_sweep({HOSTILE: [1, "crashed", *[0.5] * 9], LONG: [1] * 11}, folder=folder)
    fresh = timed({(0, cell): 0.5 if cell else 1 for cell in (0, *range(3, 12))}, "confirm")
    return write_report(replace(run, workers=run.workers + fresh))


def times_alone(folder):
    return write_report(invented({HOSTILE: {"dfs": 1}, LONG: {"dfs": 1000}}, folder=folder))


@pytest.mark.needs("chromium")
@pytest.mark.parametrize("write", [heaps, commands, against, sweep, times_alone])
def test_a_page_reads_whole_and_keeps_labels_as_text(tab, check_page, tmp_path, write):
    path = write(tmp_path)
    check_page(path)
    assert HOSTILE in tab.inner_text("table")
    assert any(HOSTILE in text for text in tab.locator("figure").all_text_contents())
    tops = [tab.locator(part).first.bounding_box()["y"] for part in ("h1", "figure", "table", "footer")]
    assert tops == sorted(tops)
    assert not re.search(r"\bnan\b", path.read_text(), re.IGNORECASE)


@pytest.mark.needs("chromium")
def test_the_browser_finds_each_kind_of_fault(tab, tmp_path):
    path = against(tmp_path)
    sound = path.read_text()
    for style, fault in {
        "td.number { max-width: 20px; overflow: hidden; white-space: nowrap !important }": "cut off: +7",
        ".stacking { min-width: 600px }": "cut off: slower (390 px",
        ".wide svg > g { transform: translateX(-9px) }": "cut off: dfs (1280 px",
        ".narrow { width: 200px }": "too small: x (390 px",
        "h1 { color: #222 }": "too faint: 1 regression",
    }.items():
        path.write_text(sound.replace("</style>", f"{style}</style>", 1))
        assert any(each.startswith(fault) for each in faults_of(tab, path)), style
    path.write_text(sound)
    (tmp_path / "summary.md").unlink()
    assert faults_of(tab, path) == [f"dead link: {(tmp_path / 'summary.md').as_uri()}"]


@pytest.mark.parametrize(
    ("times", "options", "charts", "text"),
    [
        ({"a": {"dfs": 1}}, {}, 0, "dfs takes"),
        ({"a": {"dfs": "crashed", "b": "crashed"}}, {}, 0, "Everything failed"),
        ({"a": {"dfs": 1, "b": 1}}, {"workers": 0, "settings": {"workers": 3}}, 0, "as <code>--out</code>"),
        ({"a": {"dfs": 1, "b": 2}}, {"settings": {"runner": "pyperf"}}, 1, "no verdict"),
        ({"a:k=x": {"dfs": 1, "b": 2}, "a:k=y": {"dfs": 1, "b": 0.5}}, {"kind": "sweep", "workers": 1}, 1, "By k"),
        ({"a": {"dfs": "crashed", "b:capacity=1": 1, "b:capacity=2": 1}}, {"kind": "sweep"}, 0, "crashed"),
    ],
)
def test_an_odd_run_still_has_a_page(tmp_path, times, options, charts, text):
    written = write_report(invented(times, folder=tmp_path, **options)).read_text()
    assert written.count("<figure") == charts
    assert text in written
    assert not re.search(r"\bnan\b", written, re.IGNORECASE)


def test_hundreds_of_cells_are_all_in_the_table_and_the_chart_sums_them_up():
    times = {f"w{number}": {"dfs": 1, "b": 1 + number / 100} for number in range(100)}
    section = page(invented(times, workers=3)).sections[0]
    assert {group.title for group in section.table.groups} > set(times)
    ((_, (dot,)),) = section.charts[0].plot.groups
    assert len(dot.cloud) == 100
    assert "The table has all" in section.how_to_read


def test_a_page_is_the_same_whatever_the_users_matplotlib_settings(tmp_path):
    """It is written by a Python caller, whose own settings must then still be as they asked."""
    run = invented({"a": {"dfs": 1, "b": 2}}, folder=tmp_path / "run")
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        usual = write_report(run).read_text()
        assert mpl.rcParams["text.usetex"]
    (tmp_path / "matplotlibrc").write_bytes(b"font.size: \xff")
    home = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "MPLCONFIGDIR"), str(tmp_path / "matplotlibrc"))
    script = (
        "import os, pathlib, sys; from dropbench.reports.pages import write_report;"
        "from dropbench.results.folder import read_run; write_report(read_run(pathlib.Path('run')));"
        "print('matplotlib' in sys.modules, os.environ['MPLBACKEND'])"
    )
    (run.folder / "report.html").unlink()
    environment = os.environ | home | {"MPLBACKEND": "nonsense"}
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("False nonsense\n", "")
    assert (run.folder / "report.html").read_text() == usual
