"""From a Lean source file to the IR, by the installed Lean's own compiler."""

import tempfile
from pathlib import Path

from dropbench.errors import InputError
from dropbench.kernels.lean.installation import find_lean, first_error
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.text.parser import parse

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
        compiled = lean.run("lean", "--stdin", "-o", f"{folder}/{_MODULE}.olean", text=text)
        if compiled.returncode:
            raise InputError(
                f"lean cannot build {source.name}: {first_error(compiled).replace('<stdin>', str(source))}"
            )
        exported = lean.run("lean", "--run", str(_EXPORTER), str(lean.prefix), folder, _MODULE, *filter(None, [entry]))
    if "uncaught exception: " in exported.stderr:
        raise InputError(f"{source}: {' '.join(exported.stderr.partition('uncaught exception: ')[2].split())}")
    if exported.returncode:
        raise InputError(f"Lean {lean.version} cannot export {source.name}: {first_error(exported)}")
    program = parse(exported.stdout, f"{source} (as IR)")
    if not program.decls:
        raise InputError(f"Lean compiles no code for {source}; give it a computable `def`")
    return program
