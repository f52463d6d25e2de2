"""The options that the measuring commands share."""

import inspect
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dropbench.errors import InputError

if TYPE_CHECKING:
    from dropbench.results.folder import Run
    from dropbench.results.records import Kind


def _option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Texts = list[str] | None
SuiteFile = Annotated[
    str | None,
    typer.Argument(metavar="[SUITE.toml]", help="A suite file, or a built-in suite's name.", show_default=False),
]
Workloads = Annotated[
    Texts, _option("--workload", "-w", metavar="SPEC", help="A generator, file or folder. Repeatable.")
]
Strategies = Annotated[
    Texts, _option("--strategy", "-s", metavar="SPEC", help="Repeatable. The first is the baseline.")
]


@dataclass(frozen=True)
class Options:
    """Those left at None come from the suite file, or else have their defaults."""

    workloads: Workloads = None
    strategies: Strategies = None
    allocators: Annotated[
        Texts, _option("--allocator", "-a", metavar="NAME", help="flat, malloc or mimalloc. Repeatable.")
    ] = None
    measures: Annotated[
        Texts, _option("--measure", metavar="drop|churn", help="One drop, or rounds of build, walk and drop.")
    ] = None
    passes: Annotated[
        Texts, _option("--passes", metavar="A,B", help="An arm of compiler passes for programs. Repeatable.")
    ] = None
    vary: Annotated[
        Texts, _option("--vary", metavar="KEY=VALUES", help="A list like 8,24,32, or doublings like 1K..1M.")
    ] = None
    capacity: Annotated[
        str | None, _option("--capacity", metavar="VALUES", help="Short for --vary capacity=VALUES.")
    ] = None
    out: Annotated[
        Path | None, _option("--out", metavar="DIR", help="The run's folder. An unfinished run there is resumed.")
    ] = None
    runner: Annotated[
        str | None, _option("--runner", metavar="paired|pyperf", help="pyperf's gives times but no verdicts.")
    ] = None
    workers: Annotated[
        int | None, _option("--workers", metavar="N", help="Fresh processes: 10, or 100 for a night.")
    ] = None
    budget: Annotated[
        float | None, _option("--budget", metavar="SECONDS", help="The most wall time for each cell: 1.5.")
    ] = None
    timeout: Annotated[
        float | None, _option("--timeout", metavar="SECONDS", help="For one sample: 10, and more for large heaps.")
    ] = None
    cache: Annotated[
        str | None, _option("--cache", metavar="warm|cold", help="Read the heap before each sample, or evict it.")
    ] = None
    huge_pages: Annotated[bool | None, _option("--huge-pages/--no-huge-pages", help="Off by default.")] = None
    noise_band: Annotated[
        str | None, _option("--noise-band", metavar="SHARE", help="Differences within it are 'same': 2%.")
    ] = None
    instructions: Annotated[
        bool | None, _option("--instructions/--no-instructions", help="Counted if valgrind is installed.")
    ] = None
    seed: Annotated[int | None, _option("--seed", metavar="N", help="Of the order of cells: 0.")] = None
    scheduler: Annotated[
        str | None, _option("--scheduler", metavar="ADDRESS", help="Spread the cases over a dask cluster.")
    ] = None

    def _table(self) -> dict[str, Any]:
        """In the form of a suite file."""
        table = {key: value for key, value in vars(self).items() if value is not None}
        pairs = [*(self.vary or []), *([] if self.capacity is None else [f"capacity={self.capacity}"])]
        table["vary"] = {}
        for pair in pairs:
            key, equals, values = pair.partition("=")
            if not equals:
                raise InputError(f"bad --vary {pair!r}; write it like n=1K..1M or placement=aged,shuffled")
            table["vary"].setdefault(key, []).append(values)
        return {key: value for key, value in table.items() if key not in ("capacity", "out", "scheduler")}

    def measure(self, kind: "Kind", suite_file: str | None) -> "Run":
        """Carry out the run, and say how to resume it if it is cut short."""
        from dropbench.harness.plan.planning import make_plan
        from dropbench.harness.plan.suite import Suite
        from dropbench.harness.run.launch import execute
        from dropbench.harness.run.progress import Progress

        suite = Suite.of(self._table())
        if suite_file is not None:
            suite = Suite.read(suite_file).overridden_by(suite)
        words = ["dropbench", *sys.argv[1:]]
        plan = make_plan(kind, suite, command=shlex.join(words), distributed=self.scheduler is not None)
        folders: list[Path] = []
        try:
            return execute(plan, self.out, Progress(), scheduler=self.scheduler, on_start=folders.append)
        except (KeyboardInterrupt, OSError):
            if folders:
                place = words.index("--") if "--" in words else len(words)
                words[place:place] = [] if self.out else ["--out", str(folders[0])]
                print(f"Stopped. Finished workers are kept. To resume: {shlex.join(words)}", file=sys.stderr)
            raise


def with_options(*, without: tuple[str, ...] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the shared options, gathered into its parameter `options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        names = [field.name for field in fields(Options) if field.name not in without]

        @wraps(command)
        def gathered(**given: Any) -> None:
            command(options=Options(**{name: given.pop(name) for name in names}), **given)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "options"]
        shared = [inspect.signature(Options).parameters[name] for name in names]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own + shared]
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {each.name: each.annotation for each in parameters}
        return gathered

    return decorate
