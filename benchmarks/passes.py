"""The compiler passes' long checks: `python benchmarks/passes.py random|scaling|lean|shipped`.

Each prints a table, and exits 1 if it misses its target. Timed effects are `dropbench run passes`.
"""

import tempfile
import timeit
from collections import Counter
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

import typer
from checks.ground_oracle import compare_with_lean
from checks.pass_oracle import check_order, random_order
from checks.random_programs import random_program

from dropbench import workloads
from dropbench.kernels.lean.installation import find_lean
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.interpret.interpreter import interpret
from dropbench.workloads.ir.passes.registry import PASSES, optimize, run_passes
from dropbench.workloads.ir.text.parser import parse, read
from dropbench.workloads.ir.text.printer import show
from dropbench.workloads.programs import catalog

PROGRAMS = Path(workloads.__file__).with_name("programs")
MODULES = [
    "Init.Notation",
    "Init.Meta.Defs",
    "Init.System.IO",
    "Init.Data.List.Sort.Impl",
    "Lean.Data.Json.Parser",
    "Lean.Parser.Term",
    "Std.Data.DTreeMap.Internal.Balancing",
    "Std.Time.Format.Basic",
]
MAX_SLOWDOWN_PER_LINE = 2.0

app = typer.Typer(add_completion=False, help=__doc__)


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells), "|", flush=True)


@app.command()
def random(first: int = 0, count: int = 3000, size: int = 20) -> None:
    """Run each random program after every pass of a random order, and count where each pass fires."""
    fired: Counter[str] = Counter()
    failures = 0
    for seed in range(first, first + count):
        try:
            fired.update(check_order(random_program(seed, size), random_order(seed), "main", (0, 1, 2)))
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {error!r}")
    row("programs", "failures", *PASSES)
    row(count, failures, *(fired[name] for name in PASSES))
    raise typer.Exit(bool(failures) or len(fired) < len(PASSES))


@app.command()
def scaling() -> None:
    """Time each pass at the size of the largest shipped program and at ten times that, in two shapes."""
    largest = max((read(path) for path in PROGRAMS.glob("*.ir")), key=lambda program: len(show(program)))
    stages = show(largest).count("\n") // len(_stage(0))
    shapes = {
        "copies": [_copies(largest, times) for times in (1, 10)],
        "one function": [_one_function(stages * times) for times in (1, 10)],
    }
    row("shape", "pass", "lines", "ms", "lines", "ms", "ratio")
    worst = 0.0
    for shape, programs in shapes.items():
        for index, (name, run) in enumerate(PASSES.items()):
            inputs = [optimize(program, list(PASSES)[index - index % 2 : index]) for program in programs]
            lines = [show(program).count("\n") for program in inputs]
            small, large = (min(timeit.repeat(partial(run, each), number=1, repeat=5)) for each in inputs)
            worst = max(worst, large / small * lines[0] / lines[1])
            row(shape, name, lines[0], f"{small * 1e3:.1f}", lines[1], f"{large * 1e3:.1f}", f"{large / small:.1f}")
    raise typer.Exit(worst > MAX_SLOWDOWN_PER_LINE)


def _copies(program: ir.Program, times: int) -> ir.Program:
    own = {decl.name for decl in program.decls if isinstance(decl, ir.Def)}
    text = show(replace(program, decls=tuple(decl for decl in program.decls if decl.name in own)))
    externs = show(replace(program, decls=tuple(decl for decl in program.decls if decl.name not in own)))
    words = text.replace(";", " ;").split(" ")
    copies = (" ".join(f"copy{i}.{word}" if word in own else word for word in words) for i in range(times))
    return parse("\n".join([externs, *copies]))


def _one_function(stages: int) -> ir.Program:
    """A chain of join points, with work for every pass in each."""
    body = ["stage0 (h0 : tobj) :=", "  ret h0;"]
    body += [line for index in range(1, stages + 1) for line in _stage(index)]
    return parse("\n  ".join(["def run (p : @& obj) (b : u8) : tobj :=", *body, f"jmp stage{stages} ◾"]))


def _stage(index: int) -> list[str]:
    return f"""stage{index} (h : tobj) :=
  let text : obj := "{index}";
  let pair : obj := ctor_0[Pair] h text;
  let v : tobj := proj[0] p;
  inc v;
  case b : u8 of
  cold Bool.true[1] →
    dec pair;
    jmp stage{index - 1} v
  Bool.false[0] →
    dec v;
    let kept : tobj := proj[0] pair;
    inc kept;
    dec pair;
    jmp stage{index - 1} kept;""".split("\n")


@app.command()
def lean(modules: list[str] = typer.Argument(None)) -> None:  # noqa: B008
    """Compare `ground` with Lean on modules of its own library. Any difference raises."""
    row("module", "constants", "static", "objects", "bytes")
    for module in modules or MODULES:
        source = find_lean().prefix / "src" / "lean" / f"{module.replace('.', '/')}.lean"
        with tempfile.TemporaryDirectory() as folder:
            row(module, *astuple(compare_with_lean(source, Path(folder))))


@app.command()
def shipped() -> None:
    """What each pass transforms, out of its candidates, in the programs that Lean compiled."""
    row("program", *PASSES, "increments", "with all passes")
    for path in sorted(path for path in PROGRAMS.glob("*.ir") if path.with_suffix(".lean").exists()):
        program, cells = read(path), []
        for index in range(0, len(PASSES), 2):
            for _, outcome in run_passes(program, list(PASSES)[index : index + 2]):
                cells.append(f"{sum(remark.applied for remark in outcome.remarks)}/{len(outcome.remarks)}")

        arg = max(1, catalog.PROGRAMS[catalog.spelt(path.stem)].arg // 250)  # The interpreter is slow.
        counts = [interpret(each, "run", arg).counts for each in (program, optimize(program, PASSES))]
        row(path.stem, *cells, *(each.increments for each in counts))


if __name__ == "__main__":
    app()
