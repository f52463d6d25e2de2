from dataclasses import replace

import pytest
from invented_runs import HOST, invented

from dropbench.reports import words
from dropbench.reports.pages import answer_to, print_run
from dropbench.results.outcomes import Outcomes


def answer(run):
    return answer_to(Outcomes(run))


def rows(run):
    table = answer(run).table
    return {
        (title, row.cells[0]): dict(zip(table.columns, row.cells, strict=True))
        for title, own in table.groups
        for row in own
    }


def notes(run):
    return " ".join(note.text for note in answer(run).notes)


def test_the_sentence_counts_verdicts_and_names_the_extremes():
    ratios = {"a": 0.5, "b": 0.8, "c": 1, "d": 1.1, "e": 1.3}
    run = invented({title: {"dfs": 1, "deque": ratio} for title, ratio in ratios.items()}, noise=0)
    assert answer(run).headline == (
        "deque is faster than dfs on 2 of 5 workloads (up to 2.00x, a), the same on 1 and slower on 2 (worst 1.30x, e)."
    )
    assert rows(run)["Geometric mean", "deque"]["Ratio"] == "0.894x"
    assert not notes(run)


def test_neither_the_floor_nor_the_control_gets_a_verdict():
    run = invented({"a": {"dfs": 1, "floor": 0.2, "deque": 2, "control": 0.5}}, noise=0)
    assert answer(run).headline.startswith("deque is 2.00x slower")
    assert [row["Verdict"] for row in rows(run).values()] == ["baseline", "bound", "slower", "control"]


def test_a_strategy_that_failed_somewhere_does_not_lead():
    run = invented({"a": {"dfs": 1, "bold": 0.1, "safe": 0.9}, "b": {"dfs": 1, "bold": "crashed", "safe": 0.9}})
    assert answer(run).headline.startswith("safe is faster than dfs on both")
    assert rows(run)["b", "bold"]["Verdict"] == "crashed"
    assert "bold has no time on b (crashed)" in notes(run)


def test_a_clear_verdict_leads_an_unclear_one():
    run = invented({"a": {"dfs": 1, "near": 1, "far": 3}}, noise=0.1)
    assert answer(run).headline.startswith("far is")


def test_churn_is_named_where_every_case_has_it():
    assert answer(invented({"a": {"dfs": 1, "deque": 2}}, measure="churn")).headline.endswith("on a (churn).")


def test_a_heap_that_cycles_hold_is_named():
    run = invented({"a": {"dfs": 1, "deque": 2}})
    leaky = run.checks[0].model_copy(update={"shape": {"objects": 100, "leaked": 90}})
    assert "Cycles hold 90% of the objects of a" in notes(replace(run, checks={0: leaky}))


def test_each_strategy_is_compared_with_its_own_groups_baseline():
    run = invented({"a": {"dfs": 1, "deque": 0.5}, "b": {"lean": 1, "deque": 2}}, noise=0)
    found = answer(run)
    assert [found.headline, *found.further] == [
        "deque is 2.00x faster than dfs on a.",
        "deque is 2.00x slower than lean on b.",
    ]


@pytest.mark.parametrize(
    ("times", "options", "headline", "note"),
    [
        ({"dfs": 5}, {}, "dfs takes 5.00 ns per object on a.", ""),
        ({"dfs": "crashed", "deque": 5}, {}, "deque takes 5.00 ns", "Without the baseline"),
        ({"dfs": "crashed", "deque": "timed out"}, {}, "Every cell failed", "timed out"),
        ({"dfs": 1, "deque": 2}, {"workers": 0, "settings": {"workers": 9}}, "Nothing has been timed", "0 of 9"),
        ({"dfs": 1, "deque": 2}, {"settings": {"workers": 9}}, "2.00x slower", "6 of 9 workers"),
        ({"dfs": 1, "deque": 0.05}, {"workers": 2}, "but there is not enough data", "raise --workers"),
        ({"dfs": 1, "deque": 2}, {"settings": {"runner": "pyperf"}}, "gives no verdict", "leave out --runner"),
        ({"dfs": 1, "deque": 1}, {"noise": 0.2, "seed": 1}, "the verdict is unclear", "Raise --workers or --budget"),
    ],
)
def test_an_odd_run_says_what_it_lacks(times, options, headline, note):
    run = invented({"a": times}, **{"noise": 0, **options})
    assert headline in answer(run).headline
    assert note in notes(run)


def test_a_busy_machine_is_named_with_the_remedy():
    run = invented({"a": {"dfs": 1, "deque": 2}})
    busy = [worker.model_copy(update={"waiting_share": 0.3}) for worker in run.workers]
    assert "30% of the time. Stop other work" in notes(replace(run, workers=busy))


def test_hosts_are_named_where_there_are_several():
    run = invented({"a": {"dfs": 1}, "b": {"dfs": 1}})
    hosts = [HOST, HOST.model_copy(update={"name": "beta"})]
    split = [w.model_copy(update={"host": hosts[t.case], "timings": [t]}) for w in run.workers for t in w.timings]
    assert list(rows(replace(run, workers=split))) == [("a on alpha", "dfs"), ("b on beta", "dfs")]


def test_a_program_is_shown_whole_and_not_per_object():
    counts = {"objects": 10, "instructions": 2_500_000, "peak_bytes": 4000}
    times = {"p": {"dfs": 2000, "dfs + sink": 1000}}
    row = rows(invented(times, measure="run", counts=lambda _: counts, phases=["startup_ns"], noise=0))[
        "p", "dfs + sink"
    ]
    assert (row["Time"], row["Instr."], row["Peak bytes"], row["Verdict"]) == ("1.00 ms", "2.50 M", "4.00 k", "faster")
    assert "ns per object" not in row


def test_a_label_stays_text_in_the_terminal(tmp_path, capsys):
    print_run(invented({"[red]a[/]\x1b[2J": {"dfs": 1, "[/bold] :smile:": 2}}, noise=0), tmp_path / "report.html")
    printed = capsys.readouterr().out
    assert "[/bold] :smile: is 2.00x slower than dfs on [red]a[/]" in printed
    assert "\x1b" not in printed
    assert str(tmp_path / "report.html") in printed


@pytest.mark.parametrize(
    ("time_ns", "text"), [(0.12345, "0.123 ns"), (99.96, "100 ns"), (999.7, "1.00 µs"), (1.234e12, "1,230 s")]
)
def test_a_time_has_three_significant_digits(time_ns, text):
    assert words.duration(time_ns) == text
