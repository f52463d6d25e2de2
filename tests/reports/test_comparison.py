import shlex
from dataclasses import replace

import pytest
from invented_runs import HOST, invented
from reported_runs import TURNS, against_main, answer, changed, notes, of_commands, page, rows, said, with_cases

from dropbench.results.records import Failure

LEAN = "lean A.lean"


def test_the_answer_counts_verdicts_and_names_the_extremes():
    ratios = {"a": 0.5, "b": 0.8, "c": 1, "d": 1.1, "e": 1.3}
    found = answer(invented({title: {"dfs": 1, "deque": ratio} for title, ratio in ratios.items()}, noise=0))
    assert said(found) == (
        "deque is a trade-off: it is faster than dfs on 2 of 5 generated heaps, the same on 1 and slower on 2, "
        "with 10.6% less time on average. It gains most on a (-50.0%), and loses most on e (+30.0%)."
    )
    assert rows(found.table)["Geometric mean over the generated heaps", "deque"]["Change"] == "-10.6%"
    assert not found.notes


@pytest.mark.parametrize(
    ("on_lean", "on_heap", "headline"),
    [
        (0.95, 1, "x looks worth merging: it takes 5.0% less time than lean on “lean A.lean”."),
        (0.95, 1.2, "x is a trade-off: it takes 5.0% less time"),
        (1.003, 0.1, "x is not worth merging: it is within 1% of the time of lean on “lean A.lean”."),
        (1.015, 0.1, "x is not worth merging: it takes 1.5% more time"),
        (0.95, "leak", "x is not ready to merge: it fails on tree."),
    ],
)
def test_real_work_leads_and_decides(on_lean, on_heap, headline):
    found = answer(of_commands({"tree": {"lean": 1, "x": on_heap}, LEAN: {"lean": 1, "x": on_lean}}, noise=0))
    assert found.headline.startswith(headline)
    assert [group.title for group in found.table.groups] == [LEAN, "tree"]
    assert found.next_step is None


def test_a_gain_on_heaps_alone_is_sent_on_to_real_work():
    found = answer(invented({"a": {"dfs": 1, "my loop.c": 0.5}}))
    assert "looks promising" in found.headline
    assert "generated heap" in found.headline
    assert shlex.split(found.next_step.text)[-2:] == ["-s", "my loop.c"]


def test_a_loss_that_noise_may_hide_is_named():
    run = invented({"a": {"dfs": 1, "x": 0.2}, "b": {"dfs": 1, "x": 1}}, noise=0.05)
    assert "On b, it could take up to" in said(answer(run))


def test_a_cost_in_memory_is_named():
    found = answer(of_commands({LEAN: {"lean": 2, "x": 1.9}}, memory={"x": 1.25}, noise=0))
    assert "Its peak memory is 25% higher." in said(found)
    row = rows(found.table)[LEAN, "x"]
    assert (row["CPU time"], row["Wall time"], row["Peak memory"]) == ("1.900 s", "2.090 s", "320.0 MiB")


def test_how_commands_were_timed_and_what_was_not_compared_go_with_the_table():
    facts = changed(TURNS, compared=["stderr"], endings={0: "1\n2\n3\n4\n"})
    found = answer(of_commands({LEAN: {"lean": 1, "x": 1}}, facts))
    assert TURNS.reason in found.key
    assert "standard output was not compared" in found.key
    assert "noise band, 1%" in found.key
    assert [listing.text for listing in found.outputs] == ["2\n3\n4"]


def test_a_command_that_was_timed_differently_is_named():
    run = of_commands({f"lean {name}": {"lean": 1, "x": 1} for name in "ABC"})
    apart = changed(TURNS, turns=False, reason="It writes.")
    facts = [TURNS, changed(TURNS, reason="Shorter turns."), apart]
    key = answer(replace(run, checks={n: changed(run.checks[n], command=facts[n]) for n in range(3)})).key
    assert "For “lean A” and “lean B”: The runs took turns" in key
    assert "For “lean C”: It writes." in key


def test_output_that_is_not_text_is_not_shown():
    assert not answer(of_commands({LEAN: {"lean": 1}}, changed(TURNS, endings={0: "PK\ufffd"}))).outputs


def test_two_commands_are_compared_with_no_talk_of_merging():
    found = answer(of_commands({"the commands": {"old lean": 1, "new lean": 1.1}}, are_cells=True, noise=0))
    assert said(found) == "“new lean” takes 10.0% more time than “old lean”."
    assert found.table.columns[0].title == "Command"


def test_the_times_in_a_table_agree_with_their_change():
    table = rows(answer(invented({"a": {"dfs": 997, "x": 1007}}, noise=0.3)).table)
    (baseline, unit), (own, own_unit) = (table["a", name]["Time per object"].split() for name in ("dfs", "x"))
    change = float(table["a", "x"]["Change"].rstrip("%"))
    assert unit == own_unit
    assert float(own.replace(",", "")) / float(baseline) == pytest.approx(1 + change / 100, abs=0.002)


def test_the_number_called_unclear_is_the_number_in_the_table():
    found = answer(invented({str(n): {"dfs": 1, "x": 1 + n / 20} for n in range(9)}, noise=0.03))
    unclear = sum(row["Verdict"] == "unclear" for row in rows(found.table).values())
    assert f"{unclear} of 9 comparisons are unclear" in notes(found)


def test_workloads_and_strategies_are_given_in_words_with_the_spec_at_hand():
    def described(case):
        cells = [changed(cell, description=f"About {cell.title}.") for cell in case.cells]
        return changed(case, phrase="a long list", description="One chain.", cells=cells)

    found = page(with_cases(invented({"list:1M": {"dfs": 1, "x": 2}}, measure="churn"), described))
    assert found.answer.headline.endswith("a long list under churn.")
    assert found.answer.table.groups[0][1:] == ("A long list under churn", "list:1M")
    terms = dict(term for section in found.sections for term in section.terms)
    assert list(terms) == ["dfs", "x", "list:1M", "churn"]
    assert terms["x"] == "About x."
    assert terms["list:1M"] == "One chain. It is a generated heap, not real work."


def test_neither_a_bound_nor_the_control_gets_a_verdict():
    found = answer(invented({"a": {"dfs": 1, "floor": 0.2, "deque": 2, "control": 0.5}}, noise=0))
    assert found.headline.startswith("deque is not worth merging")
    assert [row["Verdict"] for row in rows(found.table).values()] == ["baseline", "bound", "slower", "control"]


def test_a_strategy_that_failed_somewhere_does_not_lead():
    times = {"a": {"dfs": 1, "bold": 0.1, "safe": 0.9}, "b": {"dfs": 1, "bold": "crashed", "safe": 0.9}}
    found = answer(invented(times))
    assert found.headline.startswith("safe looks promising")
    assert rows(found.table)["b", "bold"]["Verdict"] == "crashed"
    assert "bold has no time on b (crashed)" in notes(found)


def test_a_strategy_that_may_gain_leads_one_that_clearly_loses():
    assert answer(invented({"a": {"dfs": 1, "far": 3, "near": 1}}, noise=0.1)).headline.startswith("near is")


@pytest.mark.parametrize(("ratio", "stance"), [(0.95, "looks worth merging"), (1.045, "is not worth merging")])
def test_a_clear_mean_decides_where_each_workload_alone_is_unclear(ratio, stance):
    found = answer(of_commands({f"lean {n}": {"lean": 1, "x": ratio} for n in range(40)}, noise=0.035, workers=5))
    assert found.headline.startswith(f"x {stance}: it takes between")
    assert found.headline.endswith("on average over 40 real commands, though each alone is unclear.")


def test_a_heap_that_cycles_hold_is_named():
    run = invented({"a": {"dfs": 1, "deque": 2}})
    leaky = changed(run.checks[0], shape={"objects": 100, "leaked": 90})
    assert "Cycles hold 90% of the objects of a" in notes(answer(replace(run, checks={0: leaky})))


def test_each_strategy_is_compared_with_its_own_groups_baseline():
    found = answer(invented({"a": {"dfs": 1, "deque": 0.5}, "b": {"lean": 1, "deque": 2}}, noise=0))
    assert "50.0% less time than dfs" in found.headline
    assert "100% more time than lean" in found.further[0]


@pytest.mark.parametrize(
    ("times", "options", "headline", "note"),
    [
        ({"dfs": 5}, {}, "dfs takes 5.000 ns per object on a.", ""),
        ({"dfs": "crashed", "deque": 5}, {}, "dfs failed, so nothing could be compared", "Without the baseline"),
        ({"dfs": "crashed", "deque": "timed out"}, {}, "Everything failed", "timed out"),
        ({"dfs": 1, "deque": 2}, {"workers": 0, "settings": {"workers": 9}}, "Nothing has been timed", "unfinished"),
        ({"dfs": 1, "deque": 2}, {"settings": {"workers": 9}}, "100% more time", "unfinished"),
        ({"dfs": 1, "deque": 0.05}, {"workers": 2}, "but there is not enough data", "raise --workers"),
        ({"dfs": 1, "deque": 2}, {"settings": {"runner": "pyperf"}}, "gives no verdict", "leave out --runner"),
        ({"dfs": 1, "deque": 1}, {"noise": 0.2, "seed": 1}, "worth merging: it takes between", "raise --workers"),
    ],
)
def test_an_odd_run_says_what_it_lacks(times, options, headline, note):
    found = answer(invented({"a": times}, **{"noise": 0, **options}))
    assert headline in found.headline
    assert note in notes(found)


def test_a_busy_machine_is_named():
    run = invented({"a": {"dfs": 1, "deque": 2}})
    busy = [changed(worker, waiting_share=0.3) for worker in run.workers]
    assert "waited for their core 30% of the time" in notes(answer(replace(run, workers=busy)))


def test_hosts_are_named_where_there_are_several():
    run = invented({"a": {"dfs": 1}, "b": {"dfs": 1}})
    hosts = [HOST, changed(HOST, name="beta")]
    split = [changed(w, host=hosts[t.case], timings=[t]) for w in run.workers for t in w.timings]
    assert [group.aside for group in answer(replace(run, workers=split)).table.groups] == ["on alpha", "on beta"]


def test_a_program_is_shown_whole_and_not_per_object():
    def counts(title):
        return {"objects": 10, "instructions": 2_485_500 if "sink" in title else 2_500_000, "peak_bytes": 4096}

    table = rows(
        answer(invented({"p": {"dfs": 2000, "dfs + sink": 1000}}, measure="run", counts=counts, noise=0)).table
    )
    assert [table["p", "dfs"][column] for column in ("Time", "Instructions")] == ["2.000 ms", "2.500 million"]
    assert table["p", "dfs + sink"]["Instructions"] == "-0.58%"
    assert "Time per object" not in table["p", "dfs"]


@pytest.mark.parametrize(("kind", "is_failure"), [("run", True), ("nightly", False)])
def test_earlier_code_that_fails_is_a_failure_except_in_a_night(kind, is_failure):
    run = against_main({"a": {"x": 1}}, kind=kind)
    failed = changed(run.checks[0], failures=[Failure(case=0, cell=0, status="crash", detail="")])
    found = answer(replace(run, checks={0: failed}))
    assert [note.is_failure for note in found.notes] == [is_failure]
    assert [row["Verdict"] for row in rows(found.table).values()] == ["crash", "not judged"]


@pytest.mark.parametrize(
    ("ratios", "options", "headline"),
    [
        ({"dfs": 0.5, "x": 1.07}, {}, "1 regression against main (a1b2c3d): x takes 7.0% more time on a."),
        ({"dfs": 0.5, "x": 1}, {}, "No regression against main (a1b2c3d)."),
        ({"x": 1.5}, {"same_code": ["x"]}, "No regression against main (a1b2c3d): the machine code is the same."),
        (
            {"x": 1},
            {"noise": 0.1, "seed": 1},
            "No regression is shown against main (a1b2c3d), but not everything is settled.",
        ),
        ({"dfs": 1, "x": "leak"}, {}, "x fails on a."),
    ],
)
def test_a_run_against_earlier_code_says_whether_anything_regressed(ratios, options, headline):
    assert answer(against_main({"a": ratios}, **{"noise": 0, **options})).headline == headline
