from dataclasses import replace

import pytest
from invented_runs import HOST, capacity_sweep, invented, timed
from reported_runs import answer, of_commands, page, rows, said

from dropbench.results.records import Failure, Worker
from dropbench.results.sweep.capacity import cells_to_confirm

PLATEAU = [1, 0.8, 0.504, 0.502, 0.5, 0.6]


def told(run):
    return said(answer(run))


def table(run, title):
    return rows(next(section.table for section in page(run).sections if section.title == title))


def confirmed_on(run, truths):
    """With the fresh workers that the run asks for, which see these ratios."""
    times = {(case, cell): [1, *truths[case]][cell] for case, own in cells_to_confirm(run).items() for cell in own}
    return replace(run, workers=run.workers + timed(times, "confirm"))


def test_the_smallest_adequate_capacity_is_recommended_with_its_cost():
    run = confirmed_on(capacity_sweep({"tree": PLATEAU, "list": [1.3] * 6}), [PLATEAU])
    assert answer(run).headline == "Capacity 4 is enough. With it, deque is a trade-off."
    for part in ("and loses on list (+", "No capacity helps on list.", "It ties with 8 and 16.", "that one workload"):
        assert part in told(run)
    standings = [row["Choice"] for row in table(run, "Capacity by capacity").values()]
    assert standings == ["", "", "chosen", "ties", "ties", ""]
    (confirming,) = table(run, "Confirming the choice").values()
    assert confirming["Result"] == "confirmed"
    assert f"({confirming['Interval']})" in told(run)


def test_the_workload_that_decides_the_choice_is_named():
    run = capacity_sweep({"tree": PLATEAU, "dag": [1, 0.7, 0.7, 0.6, 0.6, 0.6]}, noise=0)
    assert "The choice rests on dag: without that, it would be 4." in told(run)
    assert "rests on tree" not in told(run)


def test_a_sweep_of_commands_says_whether_any_capacity_is_worth_merging():
    own = {"lean": 1, "deque:capacity=1": 1.02, "deque:capacity=2": 0.997}
    assert told(of_commands({"lean A": own, "lean B": own}, kind="sweep", noise=0)).startswith(
        "No capacity of deque is worth merging: none takes 1% less time than lean on any of 2 real commands. "
        "At best, it takes 0.3% less time, at capacity 2"
    )


def test_only_the_shortlist_and_its_rivals_are_timed_again():
    assert cells_to_confirm(capacity_sweep({"list": [1.3] * 6, "tree": PLATEAU}, noise=0)) == {1: [0, 3, 4, 5]}


def test_what_to_confirm_depends_on_the_main_stage_alone():
    run = capacity_sweep({"tree": PLATEAU})
    crash = Failure(case=0, cell=3, status="crashed", detail="")
    later = [
        *confirmed_on(run, [[2] * 6]).workers,
        Worker(index=9, stage="confirm", host=HOST, timings=[], failures=[crash]),
    ]
    assert cells_to_confirm(replace(run, workers=later)) == cells_to_confirm(run) != {}


@pytest.mark.parametrize(
    ("truth", "sentence"),
    [
        ([1, 0.8, 0.55, 0.5, 0.5, 0.6], "Capacity 8 is enough"),
        ([1, 0.8, 0.55, 0.55, 0.5, 0.6], "Fresh workers timed it again: at worst it takes 10.0% more time"),
    ],
)
def test_a_capacity_that_was_lucky_is_not_confirmed(truth, sentence):
    assert sentence in told(confirmed_on(capacity_sweep({"tree": PLATEAU}, noise=0), [truth]))


def test_nothing_is_confirmed_before_fresh_workers_have_run():
    text = told(capacity_sweep({"tree": PLATEAU}))
    assert "is not confirmed" in text
    assert "Too few fresh workers" in text


@pytest.mark.parametrize(
    ("ratios", "options", "sentence"),
    [
        ([1, 0.8, 0.6, 0.5], {}, "No capacity is recommended for deque: its time still falls at 8, on tree."),
        ([1, 1, 1.1], {}, "No capacity of deque is worth merging"),
        ([1, 1, 1], {"noise": 0.2}, "No capacity of deque is shown to be worth merging"),
        ([1, 0.05, 0.05], {"workers": 2}, "There is not enough data to recommend"),
        (["crashed", "crashed"], {}, "nothing could be compared"),
        (PLATEAU, {"settings": {"runner": "pyperf"}}, "gives no verdict"),
    ],
)
def test_some_sweeps_recommend_nothing(ratios, options, sentence):
    run = capacity_sweep({"tree": ratios}, **options)
    assert sentence in told(run)
    assert cells_to_confirm(run) == {}


def test_workloads_that_want_different_capacities_get_a_compromise_called_so():
    curves = {"a": [0.5, 0.55, 0.7, 0.7], "b": [0.9, 0.55, 0.5, 0.5]}
    run = confirmed_on(capacity_sweep(curves), list(curves.values()))
    assert told(run).startswith("Capacity 2 is the best compromise.")
    assert "No capacity is within 2% of the best on both workloads that it helps, and 2 comes nearest" in told(run)


def test_a_capacity_that_failed_is_not_recommended():
    assert told(capacity_sweep({"tree": [1, 0.8, "crashed", 0.5, 0.5]})).startswith("Capacity 8 looks enough")


@pytest.mark.parametrize(
    ("ratios", "sentence"),
    [
        ({"n=2048": 1.2, "n=4096": 1, "n=8192": 0.7}, "deque overtakes dfs between n=2K and n=8K."),
        (
            {"placement=aged": 0.7, "placement=new": 1.2},
            "deque beats dfs at placement=aged, and loses at placement=new.",
        ),
        ({"n=1": 0.8, "n=2": 0.7}, "No ranking clearly flips as n varies."),
        ({"seed=1,n=1": 2, "seed=1,n=2": 2, "seed=1,n=4": 0.5, "seed=2,n=1": 2}, "on “tree, seed=1”: deque overtakes"),
    ],
)
def test_a_sweep_of_another_key_says_where_the_ranking_flips(ratios, sentence):
    run = invented({f"tree:{keys}": {"dfs": 1, "deque": ratio} for keys, ratio in ratios.items()}, kind="sweep")
    assert sentence in told(run)
    assert cells_to_confirm(run) == {}


def test_the_floors_verdict_alone_says_nothing_of_a_ranking():
    times = {f"tree:n={n}": {"dfs": 1, "floor": 0.01, "deque": 1} for n in (1, 2)}
    assert told(invented(times, kind="sweep", noise=0.2)).startswith("deque is not shown")


def test_two_contenders_may_flip_below_the_baseline():
    times = {"tree:n=1": {"dfs": 1, "a": 0.5, "b": 0.7}, "tree:n=2": {"dfs": 1, "a": 0.7, "b": 0.5}}
    assert "b overtakes a between n=1 and n=2" in told(invented(times, kind="sweep"))
