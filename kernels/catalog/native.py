"""Snapshots of native loops: C and C++ files, which are compiled here, shared libraries, and Lean's own."""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from dropbench.errors import InputError
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.layout import PREFIX_BYTES
from dropbench.kernels.lean.installation import find_lean
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.binary import Elf

# By a file's suffix: the variable that names its compiler, the usual one, and its language once preprocessed.
COMPILERS = {".c": ("CC", "cc", "cpp-output")} | dict.fromkeys((".cc", ".cpp"), ("CXX", "c++", "c++-cpp-output"))
FLAGS = ("-O3", "-DNDEBUG", "-fPIC", "-fno-semantic-interposition")

# These go before Lean's own headers, so that a loop is built for the allocator, however that Lean was built.
_CONFIG = "#include_next <lean/config.h>\n#undef LEAN_MIMALLOC\n"
_HEADERS_BY_PREFIX = {
    PREFIX_BYTES: {"lean/config.h": _CONFIG},
    0: {
        "lean/config.h": f"{_CONFIG}#define LEAN_MIMALLOC\n",
        "lean/mimalloc.h": """#pragma once
#if __has_include_next(<lean/mimalloc.h>)
#include_next <lean/mimalloc.h>
#else
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
void *mi_malloc(size_t), *mi_malloc_small(size_t), mi_free(void *), mi_free_size(void *, size_t);
#ifdef __cplusplus
}
#endif
#endif
""",
    },
}
_SYSTEM = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")


def snapshot(strategy: Strategy) -> Strategy:
    """The strategy with its libraries in the cache."""
    path = strategy.path
    if path is None:
        return with_runtime(strategy)
    if path.suffix in COMPILERS:
        strategy = strategy._replace(libraries=_compiled_for_each_layout(path))
    else:
        library, *helpers = _copied(path)
        strategy = strategy._replace(libraries=dict.fromkeys(_HEADERS_BY_PREFIX, library), helpers=tuple(helpers))
        # Python has loaded the system's C++ library by the time that a worker opens this one.
        strategy = strategy._replace(preloads=tuple(each for each in helpers if "libstdc++" in Path(each).name))
        if any("leanshared" in Path(each).name for each in helpers):
            return strategy  # It brings the runtime of another Lean than the one on PATH.
    return with_runtime(strategy) if any(map(imports_from_lean, _usable(strategy))) else strategy


def with_runtime(strategy: Strategy) -> Strategy:
    lean = find_lean()
    if not lean.runtime.exists():
        raise InputError(f"Lean's runtime {lean.runtime} is missing; install a Lean that has it")
    return strategy._replace(runtime=str(lean.runtime), preloads=(*strategy.preloads, *lean.preloads))


def with_symbol(strategy: Strategy, symbol: str) -> Strategy:
    """A C++ function is found by its plain name too."""
    defined = set.intersection(*(_functions_of(library) for library in _usable(strategy)))
    mangled = (name for name in sorted(defined) if name.startswith(f"_Z{len(symbol)}{symbol}"))
    found = symbol if symbol in defined else next(mangled, None)
    if found is None:
        raise InputError(
            f"cannot load {symbol!r} from {strategy.path}, which exports no such function; name it with symbol=NAME"
        )
    return strategy._replace(symbol=found)


def _functions_of(library: str) -> set[str]:
    symbols = Elf(Path(library)).dynamic_symbols
    return {symbols.name(number) for number, is_function in enumerate(symbols.is_function) if is_function}


def imports_from_lean(library: str) -> set[str]:
    return set(filter(_is_leans, Elf(Path(library)).imports))


def _is_leans(symbol: str) -> bool:
    """lean.h frees by `free_sized`, which Lean's runtime defines for the C libraries that lack it."""
    return symbol.startswith("lean_") or (symbol == "free_sized" and not hasattr(ctypes.CDLL(None), symbol))


def _usable(strategy: Strategy) -> set[str]:
    return {library for library in strategy.libraries.values() if isinstance(library, str)}


def _compiled_for_each_layout(path: Path) -> dict[int, str | InputError]:
    """A file may be written for one layout only. Its error is then kept for whoever asks for the other."""
    libraries: dict[int, str | InputError] = {}
    for prefix_bytes in _HEADERS_BY_PREFIX:
        try:
            libraries[prefix_bytes] = _compiled(path, prefix_bytes)
        except InputError as error:
            libraries[prefix_bytes] = error
    errors = [each for each in libraries.values() if isinstance(each, InputError)]
    if len(errors) == len(libraries):
        raise errors[0]
    return libraries


def _compiled(path: Path, prefix_bytes: int) -> str:
    """The preprocessor's output is the snapshot: it holds every header, and is the very text that is compiled."""
    variable, usual, language = COMPILERS[path.suffix]
    compiler = [*shlex.split(os.environ.get(variable) or usual), *FLAGS]
    if not shutil.which(compiler[0]):
        raise InputError(f"compiling {path.name} needs {compiler[0]}; install it, or name a compiler in {variable}")
    headers = cache.keep_folder({name: text.encode() for name, text in _HEADERS_BY_PREFIX[prefix_bytes].items()})
    preprocess = [*compiler, "-E", *([] if prefix_bytes else ["-DLEAN_MIMALLOC="]), str(path)]
    preprocessed = subprocess.run(preprocess, capture_output=True)
    if preprocessed.returncode and re.search(rb"lean/\w+\.h", preprocessed.stderr):
        includes = [f"-I{headers}", f"-I{find_lean().prefix / 'include'}"]
        preprocessed = subprocess.run([*preprocess, *includes], capture_output=True)
    text = _output(preprocessed, path)

    version = subprocess.run([*compiler, "--version"], capture_output=True).stdout
    entry = cache.folder() / f"{cache.digest(text, version, *compiler)}.library"
    if (content := cache.read(entry)) is None:
        with tempfile.TemporaryDirectory(prefix="dropbench-cc-") as folder:
            library = Path(folder, "loop.so")
            # Imports are bound lazily, since a Lean process binds them to its own runtime after loading.
            command = [*compiler, "-shared", "-Wl,-z,lazy", "-x", language, "-", "-o", str(library)]
            _output(subprocess.run(command, input=text, capture_output=True), path)
            _dependencies(library, path)
            cache.write(entry, content := library.read_bytes())
    return str(cache.keep(content, ".so"))


def _output(ran: "subprocess.CompletedProcess[bytes]", path: Path) -> bytes:
    if ran.returncode:
        said = ran.stderr.decode(errors="replace")
        error = re.search(r"^.*\berror\b.*", said, re.MULTILINE)
        raise InputError(f"cannot compile {path.name}: {error[0] if error else ' '.join(said.split())[-200:]}")
    return ran.stdout


def _copied(path: Path) -> list[str]:
    """A library, then those of the user's own that it needs. Their places relative to one another are kept."""
    files = [path, *reversed(_dependencies(path, path))]
    root = os.path.commonpath([file.parent for file in files])
    contents = {str(file.relative_to(root)): file.read_bytes() for file in files}
    folder = cache.keep_folder(contents)
    return [str(folder / name) for name in contents]


def _dependencies(library: Path, written: Path) -> list[Path]:
    """The libraries that this one needs, apart from the system's and Lean's. Raises unless it can be loaded."""
    listed = subprocess.run(["ldd", "-r", library], capture_output=True, env=os.environ | {"LC_ALL": "C"})
    text = os.fsdecode(listed.stdout + listed.stderr)
    if listed.returncode:
        raise InputError(f"{written} is no shared library for this machine; give its .c file, or build it with -shared")
    needed = dict(re.findall(r"^\s*(\S+) => (.*?)(?: \(0x\w+\))?$", text, re.MULTILINE))
    for name in (name for name, file in needed.items() if file == "not found" and "leanshared" not in name):
        raise InputError(f"{written} needs {name}, which was not found; link it with -Wl,-rpath,FOLDER")
    for symbol in re.findall(r"^undefined symbol: ([^\s,]+)", text, re.MULTILINE):
        if not (_is_leans(symbol) or symbol.startswith("mi_") or hasattr(ctypes.CDLL(None), symbol)):
            raise InputError(f"{written} uses {symbol}, which nothing defines; define it, or link its library")
    uses_lean = any("leanshared" in name for name in needed) and shutil.which("lean")
    lean = (f"{find_lean().prefix}/",) if uses_lean else ()
    files = (os.path.normpath(file) for file in needed.values() if file != "not found")
    return [Path(file).absolute() for file in files if not file.startswith((*_SYSTEM, *lean))]
