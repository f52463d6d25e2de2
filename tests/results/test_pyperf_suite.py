from dataclasses import replace

import pyperf
from invented_runs import invented

from dropbench.results.pyperf_suite import suite_json


def test_cells_that_share_a_title_are_all_kept():
    run = invented({"heap": {"dfs": 1}, "program": {"dfs": 2}})
    cases = [case.model_copy(update={"workload": "x"}) for case in run.plan.cases]
    text = suite_json(replace(run, plan=run.plan.model_copy(update={"cases": cases})))
    assert pyperf.BenchmarkSuite.loads(text).get_benchmark_names() == ["x | dfs", "x | dfs #2"]
