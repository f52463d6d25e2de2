import shutil
from pathlib import Path

import pandas as pd
import pytest
from invented_runs import invented

import dropbench
from dropbench.results.folder import read_run

HERE = Path(__file__).parent


def test_a_run_of_format_1_gives_the_verdict_that_it_always_gave():
    table = dropbench.load(HERE / "run-format-1")
    assert table["status"].tolist() == ["ok", "ok", "stack overflow"]
    assert table.loc[1, ["ratio", "ratio_low", "ratio_high"]].tolist() == pytest.approx(
        [0.90707761, 0.56386612, 1.45919354]
    )
    assert table.loc[1, "verdict"] == "unclear"


def test_a_bound_has_no_verdict_even_where_format_1_called_it_a_candidate(tmp_path):
    plan = shutil.copytree(HERE / "run-format-1", tmp_path / "run") / "plan.json"
    plan.write_text(plan.read_text().replace('"deque"', '"floor"'))
    assert dropbench.load(plan.parent).loc[1, ["role", "verdict"]].tolist() == ["bound", "bound"]


def test_the_raw_samples_are_a_row_each(tmp_path):
    run = invented({"tree": {"dfs": 1, "deque": 2, "mine": "leak"}}, folder=tmp_path, phases=["drop_ns"], workers=4)
    table = dropbench.samples(tmp_path)
    assert table.groupby(["strategy", "worker"]).size().tolist() == [3] * 8
    last = table[(table["strategy"] == "deque") & (table["worker"] == 3)]
    assert last[["elapsed_ns", "drop_ns"]].to_dict("list") == run.workers[3].timings[1].samples


@pytest.mark.parametrize("damage", [b"", b'{"checks": [], "work', b"\0" * 100, b"[]", b'{"workers": [{}]}'])
@pytest.mark.parametrize(("name", "workers"), [("main-0001.json", 2), ("checks-0000.json", 0)])
def test_a_damaged_file_of_samples_is_named_and_left_out(tmp_path, damage, name, workers):
    folder = shutil.copytree(HERE / "run-format-1", tmp_path / "run")
    (folder / "samples" / name).write_bytes(damage)
    assert read_run(folder).damaged[0].startswith(f"samples/{name} is damaged")
    assert dropbench.load(folder).loc[0, "workers"] == workers


def test_a_copied_file_of_samples_is_named_and_not_counted_twice(tmp_path):
    samples = invented({"tree": {"dfs": 1, "deque": 1}}, folder=tmp_path).folder / "samples"
    shutil.copy(samples / "all.json", samples / "all copy.json")
    with pytest.raises(dropbench.InputError, match=r"all copy\.json hold the same worker's samples"):
        dropbench.load(tmp_path)


def test_a_stored_run_of_format_2_gives_the_verdicts_that_it_gave():
    stored, table = pd.read_csv(HERE / "run-format-2/summary.csv"), dropbench.load(HERE / "run-format-2")
    assert table["verdict"].tolist() == stored["verdict"].tolist()
    figures = ["elapsed_ns", "ratio", "ratio_low", "ratio_high", "instructions", "workers"]
    pd.testing.assert_frame_equal(table[figures], stored[figures], check_dtype=False)
