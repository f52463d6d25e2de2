"""The compiler process: reads builds from standard input, and leaves their object code in the cache."""

import json
import os
import sys
from pathlib import Path

from llvmlite import binding

from dropbench.errors import InputError
from dropbench.kernels.toolchain import cache, llvm
from dropbench.kernels.toolchain.build import Build, identity


def _unit(source: str) -> tuple[str, list[str]]:
    """A source as LLVM text, and the other files that it rests on."""
    if source.endswith(".ll"):
        return Path(source).read_text(encoding="utf-8"), []
    entry = cache.folder() / f"{cache.key(identity(source))}.unit"
    if (content := cache.read(entry)) is not None:
        return content.decode(), cache.dependencies(entry)
    from dropbench.kernels.toolchain.translate import translate  # Numba takes half a second to import.

    text, depends = translate(source)
    cache.write(entry, text.encode(), depends)
    return text, depends


def linked(build: Build) -> tuple[binding.ModuleRef, binding.TargetMachine, list[str]]:
    """A build as one optimised module, with its target and the other files that it rests on."""
    setting = os.environ.get("NUMBA_OPT", "3")
    level = int(setting) if setting in ("0", "1", "2") else 3
    machine = llvm.target_machine(level)
    texts, depends = zip(*map(_unit, build.sources), strict=True)
    modules = [binding.parse_assembly(text) for text in texts]
    exports = set(build.exports) or llvm.defined(modules[0])
    for module in modules:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
    whole, *others = modules
    for module in others:
        whole.link_in(module)
    if absent := exports - llvm.defined(whole):
        raise InputError(f"{build.sources[0]} defines no function {min(absent).removeprefix('dropbench_')}")
    llvm.hide_all_but(whole, exports)
    whole.verify()
    llvm.optimize(whole, machine, level)
    if any(each.is_declaration and each.name.startswith(("Py", "numba_gil")) for each in whole.functions):
        raise InputError(f"{build.sources[0]} needs Python to run, as `print` does; count events with `probe` instead")
    return whole, machine, sorted({path for paths in depends for path in paths})


def main() -> None:
    for sources, exports in json.load(sys.stdin):
        build = Build(tuple(sources), tuple(exports))
        try:
            module, machine, depends = linked(build)
        except InputError as error:
            sys.exit(str(error))
        cache.write(build.entry(), machine.emit_object(module), depends)


if __name__ == "__main__":
    main()
