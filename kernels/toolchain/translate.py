"""From one Python source to LLVM, by Numba."""

import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from llvmlite import binding
from numba import config, types

from dropbench.errors import InputError
from dropbench.kernels.intrinsics.machine import Definition, inline
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.llvm import called, hide_all_but
from dropbench.kernels.toolchain.users_files import imported

# Release builds of Lean target the baseline processor too, and the code stays fit for export.
config.CPU_NAME = config.CPU_NAME or "generic"
config.CPU_FEATURES = config.CPU_FEATURES or ""
config.LOOP_VECTORIZE = False
config.COLOR_SCHEME = "no_color"
binding.initialize_native_asmparser()  # Numba emits each function itself, and some hold assembly.

# The functions that a strategy's file may define, and their arguments. The last three go together.
SIGNATURES = {"drop": ("root", "parameter"), "allocate": ("size",), "deallocate": ("block", "size"), "give_back": ()}
_INLINED = ("allocate", "deallocate")


class Unit(NamedTuple):
    """A source as LLVM text, with the digest of each user's file and each module of ours that went into it."""

    llvm: str
    files: dict[str, str]
    modules: dict[str, str]


def switch_tree(archive: str) -> None:
    """From now on, import dropbench from another source tree. The compiler itself stays as it is."""
    for name in _our_modules():
        del sys.modules[name]
    sys.path.insert(0, archive)


def translate(source: str) -> Unit:
    """A source's `native` functions, and those of SIGNATURES."""
    files: dict[str, str] = {}
    is_file = Path(source).is_absolute()
    try:
        with imported(Path(source), files) if is_file else nullcontext(importlib.import_module(source)) as module:
            natives = [value.definition for value in vars(module).values() if hasattr(value, "definition")]
            own = _strategy_functions(module)
            natives = list(dict.fromkeys([*natives, *_natives_called_by([each.function for each in own])]))
            if not own + natives:
                raise TypeError("it defines no function drop(root, parameter)")
            unit = binding.parse_assembly("")
            for definition in natives + own:
                unit.link_in(_translate_function(definition))
    except Exception as error:
        raise InputError(f"cannot compile {source}: {_one_line(error, source)}") from error
    # A user's own functions stay hidden, or one named like ours would take its place.
    hide_all_but(unit, {definition.symbol for definition in (own if own and is_file else natives + own)})
    if any(name.startswith(("Py", "numba_gil")) for name in called(unit)):
        raise InputError(f"{source} needs Python to run, as `print` does; count events with `probe` instead")
    modules = {
        name: cache.digest(module.__loader__.get_data(module.__file__)) for name, module in _our_modules().items()
    }
    return Unit(str(unit), files, modules)


def _our_modules() -> dict[str, Any]:
    return {name: module for name, module in sys.modules.items() if name.partition(".")[0] == "dropbench"}


def _strategy_functions(module: ModuleType) -> list[Definition]:
    named = {name: getattr(module, name, None) for name in SIGNATURES}
    unwrapped = {name: getattr(value, "py_func", value) for name, value in named.items()}
    functions = {name: value for name, value in unwrapped.items() if inspect.isfunction(value)}
    if "drop" not in functions:
        return []
    if absent := SIGNATURES.keys() - functions.keys():
        if any(inspect.isfunction(value) for name, value in named.items() if name != "drop"):
            raise TypeError(f"to recycle blocks it must define {' and '.join(sorted(absent))} too")
        functions = {"drop": functions["drop"]}  # Any others are `inline` helpers that happen to have these names.
    for name, function in functions.items():
        if len(inspect.signature(function).parameters) != len(SIGNATURES[name]):
            raise TypeError(f"{name} must be written {name}({', '.join(SIGNATURES[name])})")
    return [
        Definition(f"dropbench_{name}", function, name == "allocate", ("alwaysinline",) if name in _INLINED else ())
        for name, function in functions.items()
    ]


def _natives_called_by(functions: list[Any]) -> Iterator[Definition]:
    """The `native` functions that these name, and that the helpers which they name do, however indirectly."""
    for function in functions:  # It grows as helpers are found.
        for value in map(function.__globals__.get, function.__code__.co_names):
            definition = getattr(value, "definition", None)
            helper = definition.function if definition else getattr(value, "py_func", None)
            if helper and helper not in functions:
                functions.append(helper)
                if definition:
                    yield definition


def _translate_function(definition: Definition) -> binding.ModuleRef:
    """Numba's function, inside a C function. Kernels cannot raise; one that tries is stopped by a trap."""
    arity = len(inspect.signature(definition.function).parameters)
    dispatcher = inline(definition.function)
    dispatcher.compile((types.int64,) * arity)  # type: ignore[attr-defined]
    (result,) = dispatcher.overloads.values()  # type: ignore[attr-defined]
    if definition.returns and getattr(result.signature.return_type, "bitwidth", None) != 64:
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
