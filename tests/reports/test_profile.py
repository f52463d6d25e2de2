import re
import shlex
from datetime import UTC, datetime

from dropbench.reports.profile.page import profile_page
from dropbench.reports.render.html import write_page
from dropbench.results.profile import LARGEST, PROFILE, SAMPLE, Profile

COMMAND = "lean '<b>My File</b>.lean'"
REFERENCES = dict(scalar=50, freed=30, freed_atomic=0, surviving=10, surviving_atomic=6, persistent=4)  # noqa: C408
FOUND = Profile(
    created=datetime(2026, 3, 1, tzinfo=UTC),
    host={"name": "box", "cpu": "Some CPU", "system": "Linux", "versions": {}, "variables": {}, "code_hash": "0"},
    command=COMMAND,
    allocator="mimalloc",
    prepare="lake clean",
    input="",
    cpu_ns=2 * 10**9,
    samples=10_000,
    loop_share=0.1,
    free_share=0.05,
    allocate_share=0.125,
    calls=1_234_567_900,
    objects_freed=5_000_020,
    largest_cascade=5_000_000,
    threads=3,
    sizes=[
        {"least": 0, "most": 0, "calls": 1_234_567_893, "objects": 0, "time_share": 0.2},
        {"least": 2, "most": 3, "calls": 4, "objects": 8, "time_share": 0.1},
        {"least": 4, "most": 7, "calls": 2, "objects": 12, "time_share": 0.1},
        {"least": 1 << 22, "most": (1 << 23) - 1, "calls": 1, "objects": 5_000_000, "time_share": 0.6},
    ],
    kinds={"constructor": 5_000_000, "array": 20},
    roots=REFERENCES,
    children=REFERENCES,
    callers=[
        {"name": "Very.Long" * 20 + "<i>", "calls": 1, "objects": 5_000_000, "largest": 5_000_000, "time_share": 0.6}
    ],
    largest={"calls": 1, "objects": 2_000_100, "objects_freed": 2_000_000, "calls_cut": 1},
    sample={"calls": 100, "objects": 90, "objects_freed": 20, "calls_cut": 0},
    worth_trying=["adaptive"],
    warnings=[],
)


def test_the_answer_bounds_the_gain_and_ends_with_a_command_that_runs_as_the_profile_did():
    answer = profile_page(FOUND).answer
    assert re.search(r"at most 15.0% of .*, or 27.5% if", answer.headline)
    assert "its first 2,000,000 objects" in answer.notes[0].text
    options = ["-s", "adaptive", "-a", "mimalloc", "--prepare", "lake clean"]
    assert shlex.split(answer.next_step.text) == ["dropbench", "time", COMMAND, *options]
    assert shlex.split(profile_page(FOUND).command.text) == ["dropbench", "profile", COMMAND, *options[2:]]


def test_narrow_classes_of_size_are_added_up():
    sizes = next(section for section in profile_page(FOUND).sections if "Sizes" in section.title)
    assert sizes.table.rows[1].cells == ["2 to 15", "6", "20", "20.0%"]


def test_the_page_can_be_read_in_a_browser(tmp_path, check_page):
    for name in (PROFILE, LARGEST, SAMPLE, "summary.md"):
        (tmp_path / name).touch()
    page = write_page(tmp_path / "report.html", profile_page(FOUND))
    assert "<b>My" not in page.read_text()
    check_page(page)
