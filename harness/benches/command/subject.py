"""A whole Lean program in the coordinator: compiled once, and linked with each strategy."""

import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from dropbench.errors import InputError
from dropbench.harness.benches.base import Prepared, Subject
from dropbench.harness.benches.command.bench import ExecutableBench
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.lean.export import LINK_FLAG, export_build
from dropbench.kernels.lean.installation import find_lean, first_error
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.build import Build
from dropbench.results.records import Case, Settings
from dropbench.workloads.spec import Key, Spec

STOCK = "lean"
KEYS = {"args": Key("", unquote, "the program's arguments, as a shell would split them")}
TIMEOUT_S = 600


class ExecutableSubject(Subject):
    measures = ("program",)

    def __init__(self, case: Case, settings: Settings) -> None:
        super().__init__(case, settings)
        spec = Spec.parse(case.spec)
        self.source, self.lean = Path(spec.name), find_lean()
        if not self.source.is_file():
            raise InputError(f"there is no Lean program {spec.name!r}")
        try:
            self.arguments = shlex.split(spec.resolve(KEYS)["args"])
        except ValueError as error:
            raise InputError(f"bad args in {case.workload!r}: {error}") from None
        if not allocator_of(case.allocator).real:
            raise InputError(f"{case.workload} is a whole program; time it with `dropbench lean` on a real allocator")
        if self.lean.has_mimalloc and case.allocator != "mimalloc":
            raise InputError("this Lean has mimalloc built in, and can use no other; use -a mimalloc")
        specs = [Spec.parse(cell.spec) for cell in case.cells]
        self.exports = [None if spec.name.lower() == STOCK else export_build(spec, self.lean) for spec in specs]

    @classmethod
    def keys(cls, spec: Spec) -> Mapping[str, Key]:
        return KEYS

    def builds(self) -> list[Build]:
        return [build for build in self.exports if build]

    def prepare(self, scratch: Path) -> Prepared:
        """Other allocators and arguments share what is built here."""
        folder = scratch / cache.digest(str(self.source))
        if not folder.exists():
            folder.mkdir(parents=True)
            self._tool("lean", f"--root={self.source.parent}", f"--c={folder / 'program.c'}", self.source)
            self._tool("leanc", "-O3", "-DNDEBUG", "-c", folder / "program.c", "-o", folder / "program.o")
        code = (folder / "program.c").read_text(encoding="utf-8")
        if "int main(" not in code:
            raise InputError(f"{self.source} has no `main`, so it is no program; define one")
        executables = [self._linked(folder, build) for build in self.exports]
        expected = folder / f"{cache.digest(self.case.spec)}.output"
        bench = partial(ExecutableBench, self._linked(folder, None), expected, executables, self.arguments)
        return Prepared(bench, cache.digest(self.source.read_bytes()), {}, TIMEOUT_S, threaded="task" in code.lower())

    def _linked(self, folder: Path, build: Build | None) -> Path:
        """Paths are of one length, since a process's stack starts just below its own name."""
        executable = folder / cache.digest(str(build))
        if not executable.exists():
            wrapped: list[str | Path] = []
            if build:
                executable.with_suffix(".o").write_bytes(cache.read(build.entry()) or b"")
                wrapped = [executable.with_suffix(".o"), LINK_FLAG]
            self._tool("leanc", folder / "program.o", *wrapped, "-o", executable)
        return executable

    def _tool(self, name: str, *arguments: str | Path) -> None:
        ran = self.lean.run(name, *arguments)
        if ran.returncode:
            raise InputError(f"{name} cannot build {self.source.name}: {first_error(ran)}")
