"""The installed Lean: where it is, and how it was built."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from dropbench.errors import InputError
from dropbench.kernels.toolchain.cache import digest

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
        """The file that holds its loop. A build without shared libraries has that in `lean` itself."""
        shared = self.prefix / "lib" / "lean" / "libleanshared.so"
        return shared if shared.exists() else Path(self.tool("lean"))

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
        raise InputError(f"cannot tell from its headers how Lean {self.version} frees objects; use Lean 4.33 or later")

    @property
    def has_sticky_counts(self) -> bool:
        """From 4.33.1 on, a count that has overflowed never changes again."""
        return "sticky" in self._header("lean.h").lower()

    @cached_property
    def identity(self) -> str:
        """Differs whenever its code does."""
        return f"{self.version} ({digest(self.runtime.read_bytes())[:8]})"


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
