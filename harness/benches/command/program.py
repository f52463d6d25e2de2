"""A whole Lean program: it is built once, and is then a command like any other."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from dropbench.errors import InputError
from dropbench.harness.benches.command.subject import CommandSubject
from dropbench.kernels.lean.installation import find_lean, first_error
from dropbench.kernels.toolchain.cache import digest
from dropbench.results.records import Case, Settings
from dropbench.workloads.spec import Key, Spec

KEYS = {"args": Key("", unquote, "the program's arguments, as a shell would split them")}


class LeanProgramSubject(CommandSubject):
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

    @classmethod
    def keys(cls, spec: Spec) -> Mapping[str, Key]:
        return KEYS

    def named_files(self) -> list[Path]:
        return [self.source]

    def commands(self, scratch: Path) -> list[str]:
        """Cases with other allocators and arguments share the executable."""
        executable = scratch / digest(str(self.source)) / "program"
        if not executable.exists():
            code = executable.with_suffix(".c")
            code.parent.mkdir(parents=True, exist_ok=True)
            self._tool("lean", f"--root={self.source.parent}", f"--c={code}", self.source)
            if "int main(" not in code.read_text(encoding="utf-8"):
                raise InputError(f"{self.source} has no `main`, so it is no program; define one")
            self._tool("leanc", "-O3", "-DNDEBUG", code, "-o", executable)
        return [shlex.join([str(executable), *self.arguments])] * len(self.case.cells)

    def _tool(self, name: str, *arguments: str | Path) -> None:
        ran = self.lean.run(name, *arguments)
        if ran.returncode:
            raise InputError(f"{name} cannot build {self.source.name}: {first_error(ran)}")
