from dataclasses import replace

import pytest
from invented_runs import HOST, capacity_sweep, invented, timed

from dropbench.reports.pages import answer_to
from dropbench.results.outcomes import Outcomes
from dropbench.results.records import Failure, Worker
from dropbench.results.sweep.capacity import cells_to_confirm

PLATEAU = [1, 0.8, 0.504, 0.502, 0.5, 0.6]


def said(run):
    answer = answer_to(Outcomes(run))
    return " ".join([answer.headline, *answer.further])


def confirmed_on(run, truths):
    """With the fresh workers that the run asks for, which see these ratios."""
    times = {(case, cell): [1, *truths[case]][cell] for case, own in cells_to_confirm(run).items() for cell in own}
    return replace(run, workers=run.workers + timed(times, "confirm"))


def test_the_smallest_adequate_capacity_is_recommended_with_its_cost():
    run = confirmed_on(capacity_sweep({"tree": PLATEAU, "list": [1.3] * 6}), [PLATEAU])
    assert said(run).startswith("Capacity 4 is enough: fresh workers confirm")
    assert "No capacity helps deque on list." in said(run)
    assert "faster than dfs on 1 of 2 workloads (1.98x, tree) and slower on 1 (1.30x, list)" in said(run)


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
        (
            [1, 0.8, 0.55, 0.55, 0.5, 0.6],
            "Capacity 4 looks enough, but is not confirmed. On fresh workers it takes 1.10x",
        ),
    ],
)
def test_a_capacity_that_was_lucky_is_not_confirmed(truth, sentence):
    assert said(confirmed_on(capacity_sweep({"tree": PLATEAU}, noise=0), [truth])).startswith(sentence)


def test_nothing_is_confirmed_before_fresh_workers_have_run():
    assert "not confirmed. Too few fresh workers" in said(capacity_sweep({"tree": PLATEAU}))


@pytest.mark.parametrize(
    ("ratios", "options", "sentence"),
    [
        ([1, 0.8, 0.6, 0.5], {}, "The curve still falls at capacity 8 on tree, so no capacity is recommended."),
        ([1, 1, 1.1], {}, "No capacity helps on tree"),
        ([1, 1, 1], {"noise": 0.2}, "No capacity is shown to help"),
        ([1, 0.05, 0.05], {"workers": 2}, "There is not enough data to recommend"),
        (["crashed", "crashed"], {}, "dfs takes"),
        (PLATEAU, {"settings": {"runner": "pyperf"}}, "gives no verdict"),
    ],
)
def test_some_sweeps_recommend_nothing(ratios, options, sentence):
    run = capacity_sweep({"tree": ratios}, **options)
    assert sentence in said(run)
    assert cells_to_confirm(run) == {}


def test_workloads_that_want_different_capacities_get_a_compromise_called_so():
    curves = {"a": [0.5, 0.55, 0.7, 0.7], "b": [0.9, 0.55, 0.5, 0.5]}
    run = confirmed_on(capacity_sweep(curves), list(curves.values()))
    assert said(run).startswith(
        "Capacity 2 is the best compromise: none is shown to be within 2% of the best on every workload."
    )


def test_a_capacity_that_failed_is_not_recommended():
    assert said(capacity_sweep({"tree": [1, 0.8, "crashed", 0.5, 0.5]})).startswith("Capacity 8 looks enough")


@pytest.mark.parametrize(
    ("ratios", "sentence"),
    [
        ({"n=2048": 1.2, "n=4096": 1, "n=8192": 0.7}, "deque overtakes dfs between n=2K and n=8K."),
        (
            {"placement=aged": 0.7, "placement=new": 1.2},
            "deque beats dfs at placement=aged, and loses at placement=new.",
        ),
        ({"n=1": 0.8, "n=2": 0.7}, "No ranking clearly flips as n varies."),
        ({"seed=1,n=1": 2, "seed=1,n=2": 2, "seed=1,n=4": 0.5, "seed=2,n=1": 2}, "on tree, seed=1: deque overtakes"),
    ],
)
def test_a_sweep_of_another_key_says_where_the_ranking_flips(ratios, sentence):
    run = invented({f"tree:{keys}": {"dfs": 1, "deque": ratio} for keys, ratio in ratios.items()}, kind="sweep")
    assert sentence in said(run)
    assert cells_to_confirm(run) == {}


def test_the_floors_verdict_alone_says_nothing_of_a_ranking():
    times = {f"tree:n={n}": {"dfs": 1, "floor": 0.01, "deque": 1} for n in (1, 2)}
    assert said(invented(times, kind="sweep", noise=0.2)).startswith("deque took")


def test_two_contenders_may_flip_below_the_baseline():
    times = {"tree:n=1": {"dfs": 1, "a": 0.5, "b": 0.7}, "tree:n=2": {"dfs": 1, "a": 0.7, "b": 0.5}}
    assert "b overtakes a between n=1 and n=2" in said(invented(times, kind="sweep"))
