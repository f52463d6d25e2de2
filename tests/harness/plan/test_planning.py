import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import COMMAND

from dropbench import InputError
from dropbench.harness.plan import BUILT_IN
from dropbench.harness.plan.places import located_allocator, located_workload
from dropbench.harness.plan.planning import make_plan
from dropbench.harness.plan.suite import Suite
from dropbench.results.difference import plan_difference
from dropbench.workloads.graphs.catalog import GENERATORS
from dropbench.workloads.spec import Spec, whole


def plan_of(kind="run", **table):
    return make_plan(kind, Suite.of(table), command="test")


def titles(plan):
    return [(case.workload, [cell.title for cell in case.cells]) for case in plan.cases]


@pytest.mark.parametrize(
    ("text", "value"), [("65536", 65536), ("64K", 65536), ("64k", 65536), ("1M", 2**20), ("1e6", 10**6), ("1.5K", 1536)]
)
def test_sizes_are_written_in_several_ways(text, value):
    assert whole(1, 2**30)(text) == value


def test_a_path_or_label_may_hold_colons_and_commas():
    spec = Spec.parse("a:b,c/heap.csv:placement=aged, label==SUM(1,2): <b>")
    assert spec == Spec("a:b,c/heap.csv", {"placement": "aged"}, "=SUM(1,2): <b>")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run -s dequeue", "unknown strategy 'dequeue'; did you mean 'deque'?"),
        ("run -w tre", "unknown workload 'tre'; did you mean 'tree'?"),
        ("run -w tree:size=3", "unknown tree key 'size'"),
        ("run -w tree:placement=shufled", "did you mean 'shuffled'?"),
        ("run -w tree:n=0", "bad n '0'"),
        ("run -w tree:n=1e99", "bad n '1e99'"),
        ("run -w tree:n=1,n=2", "gives n twice"),
        ("run -w tree:atomic=nan", "bad atomic 'nan'"),
        ("run -w tree:surviving=0.6,persistent=0.4", "leaves nothing to free"),
        ("run -w dag:n=1024M,sharing=64", "GiB of memory"),
        ("run -w missing.olean", "no workload file 'missing.olean'"),
        ("run -s deque:capacity=0", "from 1 to 65,536"),
        ("run -s deque:capacity=65537", "from 1 to 65,536"),
        ("run -s dfs:capacity=3", "unknown dfs key 'capacity'"),
        ("run -s dfs -s dfs", "tell them apart with label="),
        ("run -s mine.py", "no strategy file 'mine.py'"),
        ("run -s deque:32", "write deque:KEY=VALUE"),
        ("run -w tree,list", "give each workload on its own"),
        ("run -s mine.c", "no strategy file 'mine.c'"),
        ("run tree", "to name a workload, use -w"),
        ("run --budget 0", "bad budget '0'"),
        ("run --noise-band wide", "bad noise_band 'wide'"),
        ("run -w tree:n=8 --vary n=1K..1M", "n cannot vary"),
        ("sweep -s deque:capacity=8", "capacity cannot vary"),
        ("sweep -s adaptive", "no strategy here has a capacity"),
        ("lean hashmap", "or one of binary-trees,"),
        ("run -a jemalloc", "choose from flat, malloc, mimalloc"),
        ("run -w tree --measure chrun", "did you mean 'churn'?"),
        ("run -w tree -s floor --measure churn", "the floor bounds a single drop"),
        ("run -w tree --passes sink", "passes apply to programs"),
        ("run --workers 0", "bad workers '0'"),
        ("run --workers many", "bad workers 'many'"),
        ("run --cache tepid", "bad cache 'tepid'"),
        ("run --wrkload tree", "No such option"),
        ("run missing.toml", "no suite file"),
        ("sweep --capacity 64..8", "lower end first"),
        ("sweep --capacity 8,,9", "an empty value"),
        ("sweep --vary capcity=1,2", "did you mean 'capacity'?"),
        ("sweep --vary n", "bad --vary 'n'"),
        ("sweep --vary n=1..1024M --vary seed=1..1024M --vary cascade=1..1024M", "over the limit"),
        ("sweep -w tree -s deque:label=dfs,capacity=2 -s deque", "the strategy 'dfs' is given twice"),
        ("run -w tree -a mimalloc:libary=x", "did you mean 'library'?"),
        ("run -w tree --prepare true", "are for commands"),
        ("run --command true --runner pyperf", "cannot time commands"),
        ("time true -a flat", "cannot run on flat"),
        ("time true -s floor", "floor is a bound"),
        ("time true --input missing", "is no file"),
        ("time true --directory missing", "there is no folder"),
        ("time true --vary n=1,2", "no strategy here has a capacity"),
        ("time", "Missing argument"),
        ("report nowhere", "is not a run"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(cli, tmp_path, arguments, message):
    result = cli(*arguments.split())
    assert result.returncode == 2
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_what_is_not_installed_is_named_with_its_remedy(cli, monkeypatch):
    from dropbench.kernels.catalog import mimalloc
    from dropbench.kernels.lean import installation as lean

    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(mimalloc, "_NAMES", ["libabsent.so"])
    mimalloc.find_mimalloc.cache_clear()
    lean.find_lean.cache_clear()
    assert "install Lean 4" in cli("run", "-w", "tree", "-s", "lean").stderr
    assert "apt install libmimalloc" in cli("run", "-w", "tree", "-a", "mimalloc").stderr


def test_a_preloaded_allocator_is_never_timed_under_another_name(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libjemalloc.so")
    with pytest.raises(InputError, match="LD_PRELOAD is set"):
        plan_of(workloads="tree", allocator="malloc")


def test_an_allocators_tuning_makes_runs_incomparable(monkeypatch):
    before = plan_of(workloads="tree")
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    assert plan_difference(before, plan_of(workloads="tree")) == "MALLOC_ARENA_MAX was unset, and is 1"


def test_a_noise_band_may_be_a_percentage():
    assert plan_of(workloads="tree", noise_band="5%").settings.noise_band == 0.05


def test_a_small_file_of_huge_objects_is_refused(cli, tmp_path):
    (tmp_path / "huge.csv").write_text("parent,child,kind,size\n" + "".join(f"a,{n},string,60G\n" for n in range(99)))
    result = cli("run", "-w", "huge.csv")
    assert (result.returncode, "GiB of memory" in result.stderr) == (2, True)


def test_a_fault_of_ours_never_exits_like_a_regression(cli, monkeypatch):
    monkeypatch.setattr("dropbench.harness.plan.planning.make_plan", None)
    result = cli("run")
    assert (result.returncode, "Traceback" in result.stderr) == (70, True)


def test_an_id_is_printed_where_the_terminal_cannot_encode_it(tmp_path):
    (tmp_path / "heap.csv").write_text("parent,child\nµ,b\n", encoding="utf-8")
    command = [*COMMAND, "inspect", tmp_path / "heap.csv", "--order"]
    assert rb'"\xb5" "b"' in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})


def test_the_version_is_printed(cli):
    assert cli("--version").stdout == f"dropbench {version('dropbench')}\n"


def test_the_built_in_suite_has_every_generator_small_and_large_and_churn():
    cases = plan_of().cases
    sizes = {(case.definition["name"], case.definition.get("n")) for case in cases}
    assert {(name, str(n)) for name in GENERATORS for n in (2**14, 2**20)} <= sizes
    assert "churn" in {case.measure for case in cases}


@pytest.mark.parametrize("path", sorted(BUILT_IN.glob("*.toml")), ids=lambda path: path.stem)
def test_a_built_in_suite_is_sound(path):
    suite = Suite.read(path.stem)
    if not suite.directory:
        assert make_plan("run", suite, command="test").cases


@pytest.mark.needs("lean")
def test_the_suite_lean_sweeps_files_that_exist_against_leans_own_loop():
    for case in make_plan("sweep", Suite.read("lean"), command="test").cases:
        assert Path(case.setup.folder, case.spec.split()[-1]).is_file()
        assert [cell.title for cell in case.cells][:2] == ["lean", "deque:capacity=1"]


def test_with_strategies_each_command_is_a_workload_and_without_it_is_a_cell():
    assert titles(plan_of("time", commands=["a", "b"], strategies=["dfs", "lean"])) == [
        ("a", ["lean", "dfs"]),
        ("b", ["lean", "dfs"]),
    ]
    assert titles(plan_of("time", commands=["a:k=v", "b", "b"])) == [("commands against a:k=v", ["a:k=v", "b", "b #2"])]


def test_a_group_of_commands_takes_no_workloads_from_its_suite_and_the_command_line_replaces_both():
    suite = Suite.of({"workloads": "tree", "group": [{"commands": "a", "prepare": "b"}]})
    cases = make_plan("nightly", suite, command="test").cases
    assert [(case.workload, case.setup and case.setup.prepare) for case in cases] == [("tree", None), ("a", "b")]
    assert [grid.commands + grid.workloads for grid in suite.overridden_by(Suite.of({"command": "c"})).grids()] == [
        ["c"]
    ]


def test_a_folder_of_olean_files_is_never_mistaken_for_a_name_of_ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("List", "Lean", "tree"):
        (tmp_path / "sub" / name).mkdir(parents=True)
        (tmp_path / "sub" / name / "A.olean").touch()
    (tmp_path / "sub/wide").mkdir()

    def found(text):
        return located_workload(text, {text: Path("sub")}).name

    assert [found(name) for name in ("List", "Lean", "./tree")] == [
        f"{tmp_path}/sub/{n}" for n in ("List", "Lean", "tree")
    ]
    assert [found(text) for text in ("TREE", "tree:n=8", "wide")] == ["TREE", "tree", "wide"]
    with pytest.raises(InputError, match=r"write \./tree for the folder, or TREE for ours"):
        found("tree")


def test_an_allocators_library_keeps_its_case_and_commas_and_starts_from_its_suite():
    text = "Malloc,MIMALLOC:library=Lib,3/mi.so"
    assert located_allocator(text, {text: Path("/Suite")}) == ["malloc", "mimalloc:library=/Suite/Lib,3/mi.so"]


def test_a_plan_has_the_words_that_a_page_needs():
    plan = plan_of(workloads=["wide:n=1M,placement=shuffled", "scratch"], strategies="dfs", passes="sink")
    assert [case.origin for case in plan.cases] == ["generated", "program"]
    assert plan.cases[0].phrase == "a shuffled array of 1M objects"
    assert "random order" in plan.cases[0].description
    assert "sink" in plan.cases[1].cells[1].description


def test_strategies_default_to_dfs_and_deque():
    assert titles(plan_of(workloads="tree")) == [("tree", ["dfs", "deque"])]


def test_a_sweep_is_eleven_capacities_against_dfs():
    plan = plan_of("sweep")
    assert len(plan.cases) == 7
    assert [cell.varied.get("capacity") for cell in plan.cases[0].cells] == [None, *(2**k for k in range(11))]


def test_a_grid_varies_workloads_and_strategies_alike():
    plan = plan_of("sweep", workloads="tree", strategies="deque:label=d", vary={"n": "2K..4K", "capacity": [8, 24]})
    cells = ["dfs", "d capacity=8", "d capacity=24"]
    assert titles(plan) == [("tree:n=2K", cells), ("tree:n=4K", cells)]
    assert [(case.series, case.varied) for case in plan.cases] == [("tree", {"n": 2048}), ("tree", {"n": 4096})]


CLEAN = 'workloads = ["tree:n=8"]\nstrategies = ["dfs"]\nhuge_pages = false\n[[group]]\nworkloads = ["list"]\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("workloads", "Workload").replace("huge_pages", "huge-pages"),
        CLEAN.replace('["dfs"]', '"dfs"'),
    ],
)
def test_a_suite_as_people_save_it_is_the_clean_one(tmp_path, text):
    for name, content in (("clean.toml", CLEAN), ("saved.toml", text)):
        (tmp_path / name).write_bytes(content.encode())
    assert Suite.read(tmp_path / "saved.toml") == Suite.read(tmp_path / "clean.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("worklods = []", "did you mean 'workloads'"),
        ("[[group]]\nworkers = 3", "unknown key 'workers'"),
        ('workloads = ["tree"]\n[[group]]\nstrategies = [["dfs"]]', "bad groups.0.strategies"),
        ('[[group]]\nstrategies = ["dfs"]', "has no workloads"),
        ("workloads = [", "is not TOML"),
        ("x = " + "[" * 5000, "is not TOML"),
        ("", "is empty"),
        ("#" * (2 << 20), "over the limit"),
    ],
    ids=range(8),
)
def test_a_bad_suite_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(InputError, match=f"suite.toml.*{message}"):
        Suite.read(tmp_path / "suite.toml")


def test_the_command_line_overrides_a_suite_in_every_group():
    suite = Suite.read("default").overridden_by(Suite.of({"strategies": ["stackless"], "workers": 4}))
    plan = make_plan("run", suite, command="test")
    assert {cell.title for case in plan.cases for cell in case.cells} == {"stackless"}
    assert plan.settings.workers == 4


def test_a_suite_finds_files_beside_itself_and_keeps_their_titles(tmp_path):
    (tmp_path / "heap.csv").write_text("parent,child\na,b\n")
    (tmp_path / "suite.toml").write_text('workloads = ["heap.csv:placement=aged"]')
    (case,) = make_plan("run", Suite.read(tmp_path / "suite.toml"), command="test").cases
    assert (case.workload, case.spec) == ("heap.csv:placement=aged", f"{tmp_path}/heap.csv:placement=aged")


PIECES = [
    "tree",
    "mix",
    "deque",
    ":",
    ",",
    "=",
    "n",
    "capacity",
    "label",
    "1",
    "K",
    "e9",
    "-",
    ".",
    "/",
    "~",
    "\0",
    "%",
]
SPECS = st.lists(st.sampled_from([*PIECES, " ", "x" * 300]) | st.text(max_size=2), max_size=9).map("".join)


@settings(max_examples=300)
@given(spec=SPECS, key=st.sampled_from(["workloads", "strategies"]))
def test_any_spec_gives_a_plan_or_one_line(spec, key):
    try:
        assert plan_of(**{"workloads": "tree", key: spec}).cases
    except InputError as error:
        assert "\n" not in str(error)  # noqa: PT017


def test_a_strategys_source_is_printed_to_copy(cli):
    assert "#include <lean/lean.h>" in cli("source", "plain-c").stdout
    assert "ask for plain-c" in cli("source", "lean").stderr


def test_the_help_gives_each_default_and_the_list_of_commands_loads_no_records(cli):
    assert "The default is warm." in " ".join(cli("run", "--help").stdout.split())
    imports = subprocess.run([sys.executable, "-Ximporttime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    assert (imports.returncode, "pydantic" in imports.stderr, "numpy" in imports.stderr) == (0, False, False)
