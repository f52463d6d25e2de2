"""Finding the files and folders that a suite names. Paths become absolute, so a run resumes from any folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dropbench.errors import InputError
from dropbench.harness.plan import BUILT_IN
from dropbench.harness.plan.keys import LEAN_PREFIX, Group
from dropbench.kernels.catalog.strategies import STRATEGIES
from dropbench.kernels.lean.installation import find_lean
from dropbench.results.records import Setup
from dropbench.workloads.graphs.catalog import FILE_KEYS, NAMED_GRAPHS
from dropbench.workloads.programs.catalog import PROGRAMS, shipped_name
from dropbench.workloads.spec import Spec

Homes = Mapping[str, Path]  # For each text from a suite file, the folder that its path starts from.


def located_workload(text: str, homes: Homes) -> Spec:
    """A name of ours yields to a folder of .olean files only if it is spelt another way, as `List` is."""
    spec = Spec.parse(text)
    path = homes.get(text, Path()) / spec.path
    if spec.name.lower() in NAMED_GRAPHS or shipped_name(spec.name):
        could_be_folder = spec.values.keys() <= FILE_KEYS.keys() and homes.get(text) != BUILT_IN
        if not (could_be_folder and path.is_dir() and any(path.rglob("*.olean"))):
            return spec
        if spec.name in (*NAMED_GRAPHS, *PROGRAMS):
            raise InputError(
                f"{spec.name} names both a workload of ours and a folder of .olean files; "
                f"write ./{spec.name} for the folder, or {spec.name.upper()} for ours"
            )
    return _at(spec, path)


def located_strategy(text: str, homes: Homes) -> Spec:
    spec = Spec.parse(text)
    return spec if spec.name.lower() in STRATEGIES else _at(spec, homes.get(text, Path()) / spec.path)


def _at(spec: Spec, path: Path) -> Spec:
    return replace(spec, name=str(path.absolute()), written=spec.name) if path.exists() else spec


def located_allocator(text: str, homes: Homes) -> list[str]:
    """Names may be listed with commas, and the last may have keys."""
    spec = Spec.parse(text)
    *others, last = (name.strip().lower() for name in spec.name.split(","))
    values = dict(spec.values)
    if "library" in values:
        values["library"] = str(_absolute(values["library"], homes.get(text, Path())))
    return [*others, str(Spec(last, values))]


def setup_of(grid: Group, homes: Homes) -> Setup:
    """Commands run in the folder that they were written in, unless the suite names another."""
    if grid.directory.startswith(LEAN_PREFIX):
        folder = Path(grid.directory.replace(LEAN_PREFIX, str(find_lean().prefix), 1))
    else:
        folder = _absolute(grid.directory, homes.get(grid.directory or [*grid.commands, *grid.workloads][0], Path()))
    source = str(_absolute(grid.input, homes.get(grid.input, Path())).resolve()) if grid.input else ""
    for text in (str(folder), source, grid.prepare):
        if text.encode(errors="replace").decode() != text:
            raise InputError(f"{text!r} is not UTF-8 text, which a run's record must be; rename it")
    return Setup(folder=str(folder), prepare=grid.prepare, input=source, copy_project=bool(grid.copy_project))


def _absolute(text: str, home: Path) -> Path:
    return (home / Spec(text).path).absolute()
