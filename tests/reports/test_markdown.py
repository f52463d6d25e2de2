import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from invented_runs import invented
from markdown_it import MarkdownIt
from reported_runs import TURNS, changed, of_commands, page

from dropbench.reports.document import Answer, Column, Group, Listing, Page, Row, Table
from dropbench.reports.pages import print_run
from dropbench.reports.render.markdown import MAX_ROWS, to_markdown

rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
MARKS = [*"\\`*_[]()<>|~$&#@!:;.,-+= \n“”1a", "```", "<b>", "&amp;", "[a](b)", "1. ", "---"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(MARKS), min_size=1, max_size=8).map("".join).filter(str.strip))
def test_any_text_is_shown_as_it_is(text):
    table = Table([Column("A"), Column("B")], [Group([Row([text, "end"])])])
    shown = rendered(to_markdown(Page("", Answer(text, [text], table=table), [], "m", Listing("c", f"x\n{text}"))))
    assert set(re.findall(r"<(\w+)", shown)) <= {"h3", "p", "table", "thead", "tbody", "tr", "th", "td", "pre", "code"}
    parts = re.findall(r"<(?:h3|p|td)\b[^>]*>(.*)</", shown)
    texts = [html.unescape(re.sub("</?code>", "", part)) for part in parts]
    assert texts == [text.replace("\n", " ").strip()] * 3 + ["end", "Machine: m", "c"]


@pytest.mark.parametrize("label", ["@octocat", "#12", "GH-12", ":tada:", "https://example.com/x", "$x$"])
def test_what_github_would_link_or_typeset_is_code(label):
    shown = rendered(to_markdown(page(invented({"a": {"dfs": 1, label: 2}}))))
    assert shown.count(label) == shown.count(f"<code>{label}</code>") > 0


def test_a_summary_has_the_answer_the_table_the_machine_and_the_command():
    run = of_commands({"lean A": {"lean": 1, "x": 0.95}}, changed(TURNS, endings={0: "done"}), noise=0)
    text = to_markdown(page(run))
    assert text.startswith("### x looks worth merging")
    for part in ("| x | **faster** | **-5.0%** |", TURNS.reason, "```\ndone\n```", "Chip 1", run.plan.command):
        assert part in text


def test_a_long_table_keeps_its_failures_and_losses():
    times = {f"w{number}": {"dfs": 1, "x": 0.5} for number in range(40)} | {"loss": {"dfs": 1, "x": 2}}
    text = to_markdown(page(invented(times | {"broken": {"dfs": 1, "x": "leak"}}, workers=3)))
    assert text.count("\n| ") == MAX_ROWS + 2
    assert "| loss | x | **slower**" in text
    assert "| broken | x | **leak**" in text
    assert "The full report has 55 more rows." in text


def test_a_label_stays_text_in_the_terminal(tmp_path, capsys):
    run = invented({"[red]a[/]\x1b[2J": {"dfs": 1, "[/bold]:smile:": 2}}, noise=0, folder=tmp_path)
    print_run(run, tmp_path / "report.html")
    printed = capsys.readouterr().out
    assert "[/bold]:smile: is not worth merging" in printed
    assert "[red]a[/]" in printed
    assert "\x1b" not in printed
    assert str(tmp_path / "report.html") in printed
