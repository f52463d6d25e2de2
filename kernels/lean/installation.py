"""The installed Lean: where it is, and how it was built."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dropbench.errors import InputError

TIMEOUT_S = 600
_INSTALL = "install Lean 4 (with elan, or as conda-forge's lean4), and put `lean` on PATH"


@dataclass(frozen=True)
class Lean:
    prefix: Path

    def tool(self, name: str) -> str:
        """The path of `lean` or `leanc`."""
        return str(self.prefix / "bin" / name)

    def run(self, name: str, *arguments: str | Path, text: str = "") -> "subprocess.CompletedProcess[str]":
        """Run `lean` or `leanc`. The C compiler that `leanc` calls may lie beside it, and nowhere on PATH."""
        environment = {**os.environ, "PATH": os.pathsep.join([str(self.prefix / "bin"), *os.get_exec_path()])}
        command = [self.tool(name), *arguments]
        try:
            return subprocess.run(
                command,
                input=text,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=environment,
                timeout=TIMEOUT_S,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"{name} took more than {TIMEOUT_S} s; split the program into modules") from None

    @property
    def runtime(self) -> Path:
        return self.prefix / "lib" / "lean" / "libleanshared.so"

    @property
    def preloads(self) -> list[str]:
        """The runtime may need its own C++ library, which must come before an older one does."""
        own = self.prefix / "lib" / "libstdc++.so.6"
        return [str(own)] if own.exists() else []

    def _header(self, name: str) -> str:
        try:
            return (self.prefix / "include" / "lean" / name).read_text(encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot read Lean's header {error.filename}; {_INSTALL}") from None

    @property
    def version(self) -> str:
        return ".".join(re.findall(r"#define LEAN_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", self._header("version.h")))

    @property
    def has_mimalloc(self) -> bool:
        """Does it free by its own mimalloc? Otherwise it uses `free`, with a size before each small object."""
        defined = set(re.findall(r"^\s*#\s*define\s+(\w+)", self._header("config.h"), re.MULTILINE))
        header = self._header("lean.h")
        if "LEAN_MIMALLOC" in defined and "mi_free(" in header:
            return True
        if not defined & {"LEAN_MIMALLOC", "LEAN_SMALL_ALLOCATOR"} and re.search(r"\(size_t ?\*\) ?o - 1", header):
            return False
        raise InputError(f"cannot tell from its headers how Lean {self.version} frees objects; use Lean 4.33")

    def require_known_counts(self) -> None:
        """Later versions make counts stick on overflow, which our loops would undo."""
        if re.search(r"sticky", self._header("lean.h"), re.IGNORECASE):
            raise InputError(f"Lean {self.version} has sticky counts, which the kernels do not keep; use Lean 4.33")


def first_error(process: "subprocess.CompletedProcess[str]") -> str:
    """Why `lean` or `leanc` failed, in one line."""
    output = process.stdout + process.stderr
    found = re.search(r"^.*\b(error|undefined)\b.*", output, re.MULTILINE)
    return found[0] if found else " ".join(output.split())[-200:] or f"it ended with status {process.returncode}"


@cache
def find_lean() -> Lean:
    if not shutil.which("lean"):
        raise InputError(f"this needs Lean, which is not on PATH; {_INSTALL}")
    asked = subprocess.run(["lean", "--print-prefix"], capture_output=True, text=True)
    if asked.returncode:
        raise InputError(f"`lean --print-prefix` failed: {' '.join(asked.stderr.split())}; {_INSTALL}")
    return Lean(Path(asked.stdout.strip()))
