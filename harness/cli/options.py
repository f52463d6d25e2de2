"""The options that the measuring commands share. They are the keys of a suite file, and come from its declaration."""

import inspect
import shlex
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dropbench.errors import InputError
from dropbench.harness.cli.surroundings import require_no_input

if TYPE_CHECKING:
    from dropbench.harness.plan.keys import SuiteKey
    from dropbench.results.folder import Run
    from dropbench.results.records import Kind, Plan

Command = Callable[..., None]
SuiteFile = Annotated[
    str | None,
    typer.Argument(metavar="[SUITE.toml]", help="A suite file, or a built-in suite's name.", show_default=False),
]
Against = Annotated[
    str | None,
    typer.Option(metavar="REV", help="Time each strategy beside itself at this git revision. Exit 1 if it is slower."),
]
RadarFile = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write the results in Lean's benchmark format.")
]

# The options that mean nothing to a command that times only commands.
FOR_HEAPS = ("workloads", "commands", "measures", "passes", "runner", "cache", "huge_pages")

# The options that no suite file has.
_OWN = {
    "capacity": Annotated[str | None, typer.Option(metavar="VALUES", help="Short for --vary capacity=VALUES.")],
    "out": Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder. An unfinished run is resumed.")],
    "scheduler": Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the cases over a dask cluster.")],
}


@dataclass(frozen=True)
class Options:
    table: Mapping[str, Any]  # The suite's keys that were given.
    out: Path | None = None
    scheduler: str | None = None

    def plan(self, kind: "Kind", suite_file: str | None = None, against: str | None = None) -> "Plan":
        from dropbench.harness.plan.planning import make_plan
        from dropbench.harness.plan.suite import Suite
        from dropbench.harness.regression.pairing import against_revision

        suite = Suite.of(self.table).over(suite_file)
        plan = make_plan(kind, suite, command=typed_command(), distributed=self.scheduler is not None)
        if any(case.setup and not case.setup.input for case in plan.cases):
            require_no_input()
        if plan.note:
            print(plan.note, file=sys.stderr)
        return against_revision(plan, against) if against else plan

    def execute(self, plan: "Plan") -> "Run":
        """Carry out the run, and say how to resume it if it is cut short."""
        from dropbench.harness.run.launch import execute
        from dropbench.harness.run.progress import Progress

        folders: list[Path] = []
        try:
            return execute(plan, self.out, Progress(), scheduler=self.scheduler, on_start=folders.append)
        except (KeyboardInterrupt, OSError):
            if folders:
                resume = typed_command("--out", str(folders[0]))
                print(f"Stopped. Finished workers are kept. To resume: {resume}", file=sys.stderr)
            raise


def typed_command(*more_options: str) -> str:
    """As it was typed but for `--out`, with which it would only resume."""
    typed = sys.argv[1:]
    end = typed.index("--") if "--" in typed else len(typed)
    options, words = iter(typed[:end]), ["dropbench"]
    for word in options:
        if word == "--out":
            next(options, None)
        elif not word.startswith("--out="):
            words.append(word)
    return shlex.join([*words, *more_options, *typed[end:]])


def with_options(*, without: Collection[str] = (), only: Collection[str] = ()) -> Callable[[Command], Command]:
    """Mark a command whose parameter `options` stands for the shared options, or for some of them."""

    def mark(command: Command) -> Command:
        vars(command)["takes"] = lambda name: name in only if only else name not in without
        return command

    return mark


def expanded(command: Command) -> Command:
    """The command with a parameter for each shared option, if it is marked. This takes a tenth of a second."""
    if "takes" not in vars(command):
        return command
    from dropbench.harness.plan.keys import KEYS

    annotations = {name: _annotation(key) for name, key in KEYS.items()} | _OWN
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
        if vars(command)["takes"](name)
    ]

    @wraps(command)
    def gathered(**given: Any) -> None:
        from dropbench.kernels.catalog.strategies import taken_once

        options = _options({each.name: given.pop(each.name) for each in shared})
        with taken_once():
            command(options=options, **given)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own] + shared
    vars(gathered)["__signature__"] = inspect.Signature(parameters)
    gathered.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathered


def _annotation(key: "SuiteKey") -> Any:
    """Values stay text, for the suite to check as it does a file's."""
    kind = {"switch": bool, "one": str, "many": list[str]}[key.takes]
    flags = [f"{key.flag}/{key.negated_flag}" if kind is bool else key.flag, *filter(None, [key.short_flag])]
    return Annotated[kind | None, typer.Option(*flags, metavar=key.metavar, help=key.help, show_default=False)]


def _options(given: dict[str, Any]) -> Options:
    out, scheduler, capacity = (given.pop(name, None) for name in ("out", "scheduler", "capacity"))
    vary: dict[str, list[str]] = {}
    for pair in [*(given.get("vary") or []), *([] if capacity is None else [f"capacity={capacity}"])]:
        key, equals, values = pair.partition("=")
        if not equals:
            raise InputError(f"bad --vary {pair!r}; write it like n=1K..1M or placement=aged,shuffled")
        vary.setdefault(key, []).append(values)
    return Options({name: value for name, value in given.items() if value is not None} | {"vary": vary}, out, scheduler)
