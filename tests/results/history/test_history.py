import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from invented_runs import HOST, invented_night

from dropbench.errors import InputError
from dropbench.results.history.folder import read_history, start_history
from dropbench.results.history.timeline import timelines

HERE = Path(__file__).parent


@pytest.fixture
def add(tmp_path):
    """Adds a night with this time for `mine`, and gives that strategy's timeline as it is read back."""
    start_history(tmp_path)

    def night(time=1, **options):
        invented_night(read_history(tmp_path), {"tree": {"dfs": 1, "mine": time}}, **options)
        return timelines(read_history(tmp_path))[-1]

    return night


def verdicts(timeline):
    return [point.verdict for point in timeline.points]


def host(**changes):
    return HOST.model_copy(update=changes)


def test_a_step_is_confirmed_on_its_own_night_and_on_no_other(add):
    timeline = [add(time) for time in (1, 1, 1.3, 1.3, 1)][-1]
    assert verdicts(timeline) == ["new reference", "same code", "slower", "same code", "faster"]
    assert [(each.reference.number, each.before.number, each.point.number) for each in timeline.changes] == [
        (0, 1, 2),
        (2, 3, 4),
    ]
    assert not timeline.has_drifted


def test_slow_creep_adds_up_against_a_reference_that_stays(add):
    timeline = [add(1.008**night, noise=0.0002) for night in range(8)][-1]
    assert verdicts(timeline) == ["new reference", *["same", "same", "slower"] * 2, "same"]
    assert timeline.drift == pytest.approx(1.008**6, rel=0.001)
    assert timeline.points[-1].level.ratio == pytest.approx(1.008**7, rel=0.001)


def test_identical_code_is_never_an_alarm_and_a_slow_machine_moves_no_level(add):
    timeline = [add(machine=machine, noise=0.3) for machine in (1, 2, 3)][-1]
    assert verdicts(timeline)[1:] == ["same code"] * 2
    assert [point.level.ratio for point in timeline.points] == [1, 1, 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": host(cpu="Chip 2")}, "cpu was Chip 1, and is Chip 2"),
        ({"host": host(versions={"numba": "1", "mimalloc": "3"})}, "mimalloc was unset, and is 3"),
        ({"host": host(versions={"numba": "1", "lean": "5"})}, "lean was unset, and is 5"),
        ({"fingerprint": "g"}, "fingerprint was f, and is g"),
        ({"settings": {"cache": "cold"}}, "cache was warm, and is cold"),
        ({"host": host(versions={"numba": "2"}, name="beta", variables={"NUMBA_OPT": "2"})}, None),
    ],
)
def test_what_moves_both_sides_is_a_break_and_hides_no_step(add, options, cause):
    add()
    tonight = add(1.5, **options).points[-1]
    assert (tonight.verdict, tonight.breaks) == ("slower", cause)


def test_a_failed_night_leaves_the_reference_standing(add):
    assert verdicts([add(time) for time in (1, "crash", 2)][-1]) == ["new reference", "failed", "slower"]


def test_a_reference_that_fails_is_replaced_and_the_night_says_so(add):
    add()
    replaced = add(2, reference_fails=True).points[-1]
    assert (replaced.verdict, replaced.cell.status) == ("new reference", "ok")
    assert "can no longer run: crash" in replaced.cell.detail
    assert verdicts(add(2))[-1] == "same code"


def test_too_few_workers_are_not_called_unchanged_and_move_no_reference(add):
    add(), add(2, workers=2)
    assert verdicts(add(2))[1:] == ["unclear", "slower"]


@pytest.mark.parametrize("year", [1999, 2099])
def test_a_wrong_clock_changes_neither_the_order_nor_a_later_date(add, year):
    add(), add(2, added=datetime(year, 1, 1, tzinfo=UTC))
    timeline = add(2)
    assert verdicts(timeline) == ["new reference", "slower", "same code"]
    assert abs(datetime.now(UTC) - timeline.points[-1].night.added).days == 0


@pytest.mark.parametrize(
    "damage", [lambda text: text[:50], lambda _: "[]", lambda text: text.replace('"code":"', '"code":"../')]
)
def test_a_damaged_night_is_named_and_skipped(add, tmp_path, damage):
    add(), add()
    victim = min((tmp_path / "nights").iterdir())
    victim.write_text(damage(victim.read_text()))
    assert verdicts(add(2)) == ["same code", "slower"]
    assert f"nights/{victim.name} is damaged" in read_history(tmp_path).damaged[0]


def test_a_copy_of_a_night_does_not_count_its_step_twice(add, tmp_path):
    add(), add(1.5)
    last = max((tmp_path / "nights").iterdir())
    shutil.copy(last, last.with_stem(f"{last.stem} copy"))
    assert add(1.5).drift == pytest.approx(1.5, rel=0.01)


def test_a_newer_format_is_refused_by_name(add, tmp_path):
    (tmp_path / "nights/future.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match=r"future\.json has format 3"):
        read_history(tmp_path)


def test_a_stored_history_of_format_1_opens_whole_and_goes_on(add, tmp_path):
    shutil.copytree(HERE / "history-format-1", tmp_path, dirs_exist_ok=True)
    history = invented_night(read_history(tmp_path), {"tree:n=4K": {"dfs": 1, "deque": 1}})
    assert not history.damaged
    assert history.table().loc[1, ["strategy", "elapsed_ns", "control_ns", "ratio", "error"]].tolist() == [
        *("deque", 9993.62, 7526.38, 1.31726, 0.0111446)
    ]
    timeline = timelines(history)[1]
    assert verdicts(timeline) == ["not judged", "new reference"]
    assert timeline.points[1].breaks


@pytest.mark.parametrize("drift", [1, 1.2])
def test_the_drift_of_a_long_history_of_format_1_is_kept(add, tmp_path, drift):
    (stored,) = (HERE / "history-format-1/nights").iterdir()
    for number, ratio in enumerate(np.geomspace(1, drift, 100) * np.random.default_rng(0).lognormal(0, 0.01, 100)):
        night = json.loads(stored.read_text()) | {"run": str(number), "added": f"{2100 + number}-01-01T00:00:00Z"}
        night["cases"][0]["cells"][1]["ratio"] *= ratio
        (tmp_path / f"nights/{number}.json").write_text(json.dumps(night))
    steady, drifting = timelines(read_history(tmp_path))
    assert (steady.drift, drifting.drift) == (1, pytest.approx(drift, rel=0.02))
    assert drifting.has_drifted == (drift > 1)


def test_a_stored_history_of_format_2_opens_whole():
    history = read_history(HERE / "history-format-2")
    (timeline,) = timelines(history)
    assert (history.damaged, verdicts(timeline)) == ([], ["new reference", "slower"])
    assert timeline.drift == history.table()["ratio"][1] > 1
    (reference,) = history.references().values()
    assert reference.run == history.nights[1].run
