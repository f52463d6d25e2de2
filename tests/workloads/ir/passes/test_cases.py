"""Before-and-after cases, kept as diffs in cases/.

A case starts `== PASSES: the fact`. A line marked `-` is only in the input, and one marked `+` only in the
output. A line marked `?` must be part of some remark. A `main` is run on 0 and 1, before and after.
"""

import re
from pathlib import Path

import pytest

from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.passes.registry import PASSES, optimize, pass_names, run_passes
from dropbench.workloads.ir.text.parser import parse
from dropbench.workloads.ir.text.printer import show


def cases():
    for path in sorted(Path(__file__).with_name("cases").glob("*.diff")):
        shared, *parts = re.split(r"^== (.*?): (.*)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
        for passes, fact, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            yield pytest.param(pass_names(passes), (shared + text).split("\n"), id=f"{path.stem}: {fact}")


def marked(lines, marks):
    return [line[1:] for line in lines if line.startswith(tuple(marks))]


@pytest.mark.parametrize(("names", "lines"), list(cases()))
def test_case(names, lines):
    before, after = (parse("\n".join(marked(lines, marks))) for marks in (" -", " +"))
    assert show(optimize(before, names)) == show(after)

    remarks = [remark for _, outcome in run_passes(before, names) for remark in outcome.remarks]
    for expected in marked(lines, "?"):
        assert any(expected.strip() in remark.reason for remark in remarks), remarks

    for arg in (0, 1) if "main" in before.by_name else ():
        assert interpret(after, "main", arg).answer == interpret(before, "main", arg).answer


def test_every_pass_has_cases():
    assert {name for case in cases() for name in case.values[0]} == set(PASSES)
