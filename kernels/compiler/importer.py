"""From a Lean source file to the IR, by the installed Lean's own compiler."""

import re
import subprocess
import tempfile
from pathlib import Path

from dropbench.errors import InputError
from dropbench.kernels.lean import find_lean
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.parser import parse

TIMEOUT_S = 600
_EXPORTER = Path(__file__).with_name("Export.lean")
_MODULE = "_stdin"  # What Lean calls a lone file's module, so private names come out as in its own trace.


def export(source: Path, entry: str | None = None) -> ir.Program:
    """`entry` and all that it reaches. Without one, the file's own declarations and their callees' signatures.

    Compiling a Lean file runs its macros and `#eval`s. Other modules are found by LEAN_PATH, as `lake env` sets it.
    """
    try:
        text = source.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text; save it as UTF-8") from None
    lean = find_lean()
    with tempfile.TemporaryDirectory(prefix="dropbench-import-") as folder:
        compiled = _lean(source, "--stdin", "-o", f"{folder}/{_MODULE}.olean", text=text)
        if compiled.returncode:
            raise InputError(_first_error(compiled).replace("<stdin>", str(source)))
        exported = _lean(source, "--run", str(_EXPORTER), str(lean.prefix), folder, _MODULE, *filter(None, [entry]))
    if "uncaught exception: " in exported.stderr:
        raise InputError(f"{source}: {' '.join(exported.stderr.partition('uncaught exception: ')[2].split())}")
    if exported.returncode:
        raise InputError(f"the exporter needs Lean 4.33, and failed on {lean.version}: {_first_error(exported)}")
    program = parse(exported.stdout, f"{source} (as IR)")
    if not program.decls:
        raise InputError(f"Lean compiles no code for {source}; give it a computable `def`")
    return program


def _lean(source: Path, *arguments: str, text: str = "") -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            [find_lean().tool("lean"), *arguments],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"Lean took more than {TIMEOUT_S} s on {source}; split it into modules") from None


def _first_error(process: "subprocess.CompletedProcess[str]") -> str:
    output = process.stdout + process.stderr
    found = re.search(r"^.*\berror\b.*", output, re.MULTILINE)
    return found[0] if found else " ".join(output.split())[-200:] or f"Lean ended with status {process.returncode}"
