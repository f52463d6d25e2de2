"""From one Python source to LLVM, by Numba."""

import importlib
import importlib.util
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType

from llvmlite import binding
from numba import config, types

from dropbench.errors import InputError
from dropbench.kernels.intrinsics.machine import Definition, inline
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.llvm import hide_all_but

# Release builds of Lean target the baseline processor too, and the code stays fit for export.
config.CPU_NAME = config.CPU_NAME or "generic"
config.CPU_FEATURES = config.CPU_FEATURES or ""
config.LOOP_VECTORIZE = False
config.COLOR_SCHEME = "no_color"

_users_modules: set[str] = set()


def translate(source: str) -> tuple[str, list[str]]:
    """The LLVM text of a source's `native` functions and its `drop`, and the other files that it rests on."""
    try:
        module = _import(source)
        unit = binding.parse_assembly("")
        definitions = _definitions(module)
        for definition in definitions:
            unit.link_in(_translate_function(definition))
    except Exception as error:
        raise InputError(f"cannot compile {source}: {_one_line(error, source)}") from error
    hide_all_but(unit, {definition.symbol for definition in definitions})
    return str(unit), sorted(_users_modules) if Path(source).is_absolute() else []


def _import(source: str) -> ModuleType:
    path = Path(source)
    if not path.is_absolute():
        return importlib.import_module(source)
    spec = importlib.util.spec_from_file_location(f"source_{cache.digest(source)}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    before = set(sys.modules)
    sys.path.append(str(path.parent))  # A user's strategy may import the files beside it.
    sys.dont_write_bytecode = True
    spec.loader.exec_module(module)
    new = (sys.modules[name] for name in set(sys.modules) - before if not name.startswith("dropbench."))
    _users_modules.update(filter(None, (getattr(each, "__file__", None) for each in new)))
    return module


def _definitions(module: ModuleType) -> list[Definition]:
    """The `native` functions that a module defines or imports by name, and its `drop`."""
    definitions = [value.definition for value in vars(module).values() if hasattr(value, "definition")]
    drop = getattr(module, "drop", None)
    if inspect.isfunction(drop := getattr(drop, "py_func", drop)):
        if len(inspect.signature(drop).parameters) != 2:
            raise TypeError("drop must take two arguments, the root and the parameter")
        definitions.append(Definition("dropbench_drop", drop, False, ()))
    if not definitions:
        raise TypeError("it defines no function drop(root, parameter)")
    return definitions


def _translate_function(definition: Definition) -> binding.ModuleRef:
    """Numba's function, inside a C function. Kernels cannot raise; one that tries is stopped by a trap."""
    arity = len(inspect.signature(definition.function).parameters)
    dispatcher = inline(definition.function)
    dispatcher.compile((types.int64,) * arity)  # type: ignore[attr-defined]
    (result,) = dispatcher.overloads.values()  # type: ignore[attr-defined]
    if definition.returns and result.signature.return_type.bitwidth != 64:
        raise TypeError(f"{definition.symbol} must return a 64-bit integer, or be annotated -> None")
    inner = f'@"{result.fndesc.mangled_name}"'
    arguments = [f"i64 %a{index}" for index in range(arity)]
    module = binding.parse_assembly(result.library.get_llvm_str())
    module.link_in(
        binding.parse_assembly(f"""
            declare i32 {inner}({", ".join(["ptr", "ptr", *arguments])})
            declare void @llvm.trap()
            define {"i64" if definition.returns else "void"} @{definition.symbol}({", ".join(arguments)})
                    nounwind {" ".join(definition.attributes)} align 64 {{
                %result = alloca i64
                %exception = alloca ptr
                %status = call i32 {inner}({", ".join(["ptr %result", "ptr %exception", *arguments])})
                %raised = icmp sgt i32 %status, 0
                br i1 %raised, label %stop, label %done
            stop:
                call void @llvm.trap()
                unreachable
            done:
                %value = load i64, ptr %result
                ret {"i64 %value" if definition.returns else "void"}
            }}""")
    )
    hide_all_but(module, {definition.symbol})
    return module


def _one_line(error: Exception, source: str) -> str:
    """Numba's errors run to pages. The cause is on the first line that is not about its pipeline."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and "pipeline" not in line]
    place = re.search(rf'{re.escape(Path(source).name)}", (line \d+)', str(error))
    return f"{place[1] + ': ' if place else ''}{type(error).__name__}: {lines[0] if lines else ''}"
