"""The compiler process: translates and links what standard input asks for, and leaves the results in the cache."""

import gc
import json
import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from llvmlite import binding

from dropbench.errors import InputError
from dropbench.kernels.toolchain import cache, llvm


def _level() -> int:
    setting = os.environ.get("NUMBA_OPT", "3")
    return int(setting) if setting in ("0", "1", "2") else 3


def _text(unit: Path) -> str:
    return unit.read_text(encoding="utf-8") if unit.suffix == ".ll" else str(json.loads(cache.read(unit) or "")["llvm"])


def linked(units: Sequence[Path], exports: Collection[str]) -> binding.ModuleRef:
    """A build's units as one optimised module."""
    machine = llvm.target_machine(_level())
    modules = [binding.parse_assembly(_text(unit)) for unit in units]
    exports = set(exports) or llvm.defined(modules[0])
    for module in modules:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
    whole, *others = modules
    for module in others:
        for name in llvm.defined(module) & llvm.defined(whole):
            module.get_function(name).linkage = "weak_any"  # It gives way to the earlier definition.
        whole.link_in(module)
    if absent := exports - llvm.defined(whole):
        raise InputError(f"no source defines the function {min(absent).removeprefix('dropbench_')}")
    llvm.hide_all_but(whole, exports)
    whole.verify()
    llvm.optimize(whole, machine, _level())
    if absent := {name for name in llvm.called(whole) if name.startswith("dropbench_")}:
        raise InputError(f"the code calls {min(absent).removeprefix('dropbench_')}, which no source defines")
    return whole


def main() -> None:
    gc.set_threshold(100_000)  # Numba makes millions of objects, and little garbage.
    job = json.load(sys.stdin)
    try:
        if job["units"]:
            from dropbench.kernels.toolchain import translate  # Numba takes half a second to import.

            if job["tree"]:
                translate.switch_tree(job["tree"])
            for source, entry in job["units"].items():
                cache.write(Path(entry), json.dumps(translate.translate(source)._asdict()).encode())
        for units, exports, entry in job["builds"]:
            module = linked(list(map(Path, units)), exports)
            cache.write(Path(entry), llvm.target_machine(_level()).emit_object(module))
    except InputError as error:
        sys.exit(str(error))
    os._exit(0)  # Tearing Numba down takes a third of a second.


if __name__ == "__main__":
    main()
