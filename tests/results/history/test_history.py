import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from invented_runs import HOST, invented

from dropbench.errors import InputError
from dropbench.harness.cli.options import Options
from dropbench.reports.history.answer import Review
from dropbench.reports.render.markdown import to_markdown
from dropbench.results.history.folder import add_night, read_history, start_history
from dropbench.results.history.night import night_of
from dropbench.results.history.series import confirms_regression

QUICK = ["-w", "tree:n=1K", "--workers", "3", "--budget", "0.05", "--no-instructions"]


def night_run(deque=1, machine=1, label="deque", **options):
    times = {"dfs": machine, label: deque if isinstance(deque, str) else deque * machine, "control": machine / 2}
    return invented({"tree": times}, kind="nightly", **options)


@pytest.fixture
def add(tmp_path):
    """Adds a night to the history in tmp_path/h, and reviews it."""
    start_history(tmp_path / "h")

    def night(*arguments, **options):
        history = read_history(tmp_path / "h")
        return Review(add_night(history, night_run(*arguments, seed=len(history.nights), **options)))

    return night


def alarm(review):
    return confirms_regression(review.series, review.history.nights[-1])


def notes(review):
    return " ".join(note.text for note in review.answer().notes)


def test_the_command_exits_1_only_on_the_night_that_confirms(cli, add, tmp_path, monkeypatch):
    for _ in range(3):
        add(commit="a1b2c3d4", noise=0)
    results = []
    for seed in range(3):
        run = night_run(1.3, folder=tmp_path / "run", commit="e4f5a6b7", code="b", noise=0, seed=seed)
        monkeypatch.setattr(Options, "execute", lambda *_, run=run: run)
        results.append(cli("nightly", "--history", "h"))
    assert [result.returncode for result in results] == [0, 1, 0]
    assert results[0].stdout.startswith("One suspected change: deque on tree is 30% slower")
    for result in results[1:]:
        assert result.stdout.startswith("One regression: deque on tree is 30% slower")
        assert "(a1b2c3d..e4f5a6b)" in result.stdout
    assert "One regression" in (tmp_path / "h/summary.md").read_text()


def test_an_improvement_is_reported_and_raises_no_alarm(add):
    review = [add(ratio, noise=0) for ratio in (1, 1, 1, 0.8, 0.8)][-1]
    assert review.answer().headline.startswith("One improvement: deque on tree is 25% faster")
    assert not alarm(review)


def test_a_slow_machine_is_no_regression(add):
    review = [add(machine=speed) for speed in (1, 1, 1, 2, 2)][-1]
    assert review.answer().headline == "No change: 2 cases unchanged."


def test_a_neighbour_that_slows_one_loop_for_most_of_the_night_moves_no_ratio():
    calm = night_run(workers=100)
    busy = night_run(deque=1.3, machine=1.2, workers=100).workers
    run = replace(calm, workers=busy[:75] + calm.workers[75:])
    (case,) = night_of(run, "night", run.plan.created).cases
    assert [cell.ratio for cell in case.cells] == pytest.approx([2, 2], rel=0.005)


def test_a_large_heap_ignores_a_lucky_stretch_and_doubts_its_night():
    usual, lucky = night_run(workers=100), night_run(deque=2, machine=0.3, workers=100)
    large = usual.checks[0].model_copy(update={"shape": {"objects": 1 << 20}})
    run = replace(usual, checks={0: large}, workers=lucky.workers[:20] + usual.workers[20:])
    steady, moved = night_of(run, "night", run.plan.created).cases[0].cells
    assert moved.ratio == pytest.approx(2, rel=0.005)
    assert steady.error < 0.01 < 0.2 < moved.error


def test_a_mended_regression_leaves_the_headline_and_stays_on_record(add):
    review = [add(ratio, noise=0) for ratio in (1, 1, 1, 1.5, 1.5, 1, 1)][-1]
    assert review.answer().headline.startswith("One improvement")
    ((_, (row,)),) = review.earlier_changes().groups
    assert row.cells[1] == "50% slower"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": HOST.model_copy(update={"cpu": "Chip 2"})}, "cpu was Chip 1, and is Chip 2"),
        ({"host": HOST.model_copy(update={"versions": {"numba": "2"}})}, "numba was 1, and is 2"),
        ({"definition": {"n": "2000"}}, "n was unset, and is 2000"),
        ({"fingerprint": "g"}, "fingerprint was f, and is g"),
        ({"settings": {"cache": "cold"}}, "cache was warm, and is cold"),
    ],
)
def test_other_conditions_start_a_marked_segment(add, options, cause):
    add(), add()
    review = add(2, **options)
    assert "no baseline yet" in review.answer().headline
    assert notes(review) == f"A new segment starts for tree: {cause}."
    assert not alarm(add(2, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"host": HOST.model_copy(update={"name": "beta"})},
        {"host": HOST.model_copy(update={"code_hash": "j"}), "code": "b"},
    ],
)
def test_another_hostname_or_other_code_starts_no_segment(add, options):
    add(), add(), add(2, **options)
    assert alarm(add(2, **options))


def test_a_cpu_that_returns_resumes_its_segment(add):
    other = HOST.model_copy(update={"cpu": "Chip 2"})
    add(), add(), add(3, host=other), add(1.5), add(3, host=other)
    review = add(1.5)
    assert alarm(review)
    assert "An earlier segment resumes" in notes(review)


def test_every_night_appears_whatever_its_commit(add):
    review = [add(commit=commit) for commit in ("aaaaaaaa", "aaaaaaaa", None, "00000000")][-1]
    ((_, rows),) = review.night_table().groups
    assert [row.cells[1] for row in rows] == ["0000000", "no commit", "aaaaaaa", "aaaaaaa"]


def test_a_failed_night_is_named_and_left_out_of_the_fit(add):
    add(), add(), add(2)
    assert "deque on tree: crashed" in notes(add("crashed"))
    assert alarm(add(2))


def test_too_few_workers_are_not_called_unchanged(add):
    add()
    assert add(2, workers=2).answer().headline == "Nothing could be judged: 2 cases not judged."


@pytest.mark.parametrize(
    "damage", [lambda text: text[:50], lambda _: "[]", lambda text: text.replace('"ratio":', '"ratio":-')]
)
def test_a_damaged_night_is_named_and_skipped(add, tmp_path, damage):
    add(), add()
    victim = min((tmp_path / "h/nights").iterdir())
    victim.write_text(damage(victim.read_text()))
    review = add()
    assert len(review.history.nights) == 2
    assert f"nights/{victim.name} is damaged" in notes(review)


def test_a_newer_format_is_refused_by_name_before_any_work(cli, add, tmp_path):
    (tmp_path / "h/nights/future.json").write_text(json.dumps({"format": 2}))
    result = cli("nightly", "--history", "h", *QUICK)
    assert result.returncode == 2
    assert "future.json has format 2" in result.stderr
    assert not (tmp_path / "dropbench-runs").exists()


def test_a_folder_with_somebodys_index_is_left_alone(cli, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert cli("nightly", "--history", ".", *QUICK).returncode == 2
    assert (tmp_path / "index.html").read_text() == "mine"


def test_a_runs_folder_is_no_history(cli, tmp_path):
    (tmp_path / "plan.json").touch()
    assert "is a run, not a history" in cli("nightly", "--history", ".", *QUICK).stderr


def test_report_writes_a_historys_site_and_adds_no_night(cli, add, tmp_path):
    add(), add()
    assert cli("report", "h").returncode == 0
    assert len(pd.read_csv(tmp_path / "h/history.csv")["run"].unique()) == 2
    assert (tmp_path / "h/index.html").exists()


def test_a_run_is_added_once(add, tmp_path):
    run = night_run()
    history = add_night(read_history(tmp_path / "h"), run)
    with pytest.raises(InputError, match="already a night"):
        add_night(history, run)


def test_a_stored_night_of_format_1_is_still_read():
    history = read_history(Path(__file__).with_name("history-format-1"))
    assert not history.damaged
    assert history.table()[["workload", "strategy", "status"]].to_numpy().tolist() == [
        ["tree:n=4K", name, "ok"] for name in ("dfs", "deque")
    ]
    assert "no baseline yet" in Review(history).answer().headline


def test_a_label_stays_text_in_markdown(add):
    review = [add(ratio, label="<b>$a$|[x](y) @z") for ratio in (1, 1, 2)][-1]
    summary = to_markdown(review.answer())
    assert summary.count(r"\<b\>\$a\$\|\[x\](y) \@z") == 2


def test_two_real_writers_at_once_both_add_their_night(tmp_path):
    command = [sys.executable, "-m", "dropbench", "nightly", "--history", "h", *QUICK, "-s", "dfs:label==1+1"]
    writers = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    printed = [writer.communicate()[0] for writer in writers]
    assert [writer.returncode for writer in writers] == [0, 0]
    assert sum("no baseline yet" in text for text in printed) == 1
    table = pd.read_csv(tmp_path / "h/history.csv")
    assert list(table["strategy"]) == ["'=1+1"] * 2
    assert (table["ratio"] > 0).all()
    for run in table["run"]:
        assert f'href="runs/{run}/report.html"' in (tmp_path / "h/index.html").read_text()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflow_passes_actionlint():
    subprocess.run(["actionlint", Path(__file__).parents[3] / ".github/workflows/nightly.yml"], check=True)


def test_a_copy_of_one_bad_night_does_not_confirm_it(add, tmp_path):
    for ratio in (1, 1, 1, 1.5):
        add(ratio, noise=0)
    last = max((tmp_path / "h/nights").iterdir())
    shutil.copy(last, last.with_stem(f"{last.stem} copy"))
    assert Review(read_history(tmp_path / "h")).answer().headline.startswith("One suspected change")
