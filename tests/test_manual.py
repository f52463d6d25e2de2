import re
from pathlib import Path

import pandas as pd
import pytest
from runs import QUICK

import dropbench
from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.suite import Suite

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def example(page, language, number=0):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[number]


def test_the_manuals_strategy_runs(cli, tmp_path):
    (tmp_path / "leaves.py").write_text(example("strategies.md", "python"))
    assert cli(*example("strategies.md", "sh").split()[1:], *QUICK, "--out", "out").returncode == 0
    table = pd.read_csv(tmp_path / "out/summary.csv").set_index("strategy")
    assert table.loc["leaves.py", "pushes"].sum() < table.loc["dfs", "pushes"].sum()


def test_the_manuals_recycling_strategy_churns(cli, tmp_path):
    (tmp_path / "keeps.py").write_text(example("strategies.md", "python", 1))
    assert cli("run", "-w", "tree:n=1K,arity=3", "-s", "keeps.py", "--measure", "churn", *QUICK).returncode == 0


def test_the_manuals_program_runs(cli, tmp_path):
    (tmp_path / "size.ir").write_text(example("ir.md", ""), encoding="utf-8")
    assert cli("eval", "size.ir", "41").stdout == "42\n"


def test_the_manuals_suite_is_sound(tmp_path):
    (tmp_path / "suite.toml").write_text(example("usage.md", "toml"))
    cases = make_plan("run", Suite.read(tmp_path / "suite.toml"), command="test").cases
    assert [(case.measure, len(case.cells)) for case in cases] == [("drop", 3), ("drop", 3), ("churn", 3)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_a_run_stored_in_format_1_opens_whole():
    table = dropbench.load(ROOT / "tests/results/run-format-1")
    assert table["status"].tolist() == ["ok", "ok", "stack overflow"]
    assert table["workers"].tolist() == [3, 3, 0]
    assert table["objects"].tolist()[:2] == [409600, 409600]


def test_a_run_of_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "plan.json").write_text('{"format": 3}')
    with pytest.raises(dropbench.InputError, match=r"plan\.json has format 3"):
        dropbench.load(tmp_path)
