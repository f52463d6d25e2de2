"""From kernel sources to a shared library that another program can preload."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from dropbench.errors import InputError
from dropbench.files import write_atomically
from dropbench.kernels.layout import THREAD_WORDS, State
from dropbench.kernels.process_layout import Process, Thread
from dropbench.kernels.toolchain import cache
from dropbench.kernels.toolchain.build import Build, compiled, generated

# Numba cannot declare memory. The state is a constant, so that threads share nothing through it.
MEMORY = f"""
    @dropbench_state = constant [{State.WORDS} x i64] zeroinitializer
    @dropbench_process = global [{Process.WORDS} x i64] zeroinitializer
""" + "".join(
    f"""
    @{name} = internal thread_local(initialexec) global [{words} x i64] zeroinitializer, align 64
    define i64 @dropbench_{name}() alwaysinline {{
        ret i64 ptrtoint (ptr @{name} to i64)
    }}"""
    for name, words in (("own_thread_words", Thread.WORDS), ("thread_words", THREAD_WORDS))
)


def llvm_text(name: str, text: bytes) -> str:
    """The LLVM that defines `@name` as these bytes and a zero."""
    escaped = "".join(f"\\{byte:02X}" for byte in text)
    return f'@{name} = private constant [{len(text) + 1} x i8] c"{escaped}\\00"'


def shared_library(
    sources: Sequence[str], exports: Mapping[str, str] = {}, constructor: str | None = None, needs: Path | None = None
) -> Path:
    """The library, in the cache. `exports` gives the symbol behind each name that it offers to the process.

    `needs` is loaded with it, from exactly that path.
    """
    symbols = tuple(dict.fromkeys([*exports.values(), *filter(None, [constructor])]))
    (entry,) = compiled([Build((generated(MEMORY, ".ll"), *sources), symbols)])
    code = cache.read(entry) or b""
    library = cache.folder() / f"{cache.digest(code, repr((exports, constructor, needs)))}.so"
    if library.exists():
        return library
    with tempfile.TemporaryDirectory(prefix="dropbench-link-") as name:
        folder = Path(name)
        (folder / "code.o").write_bytes(code)
        offered = f"global: {'; '.join(exports)}; " if exports else ""
        (folder / "exports").write_text(f"{{ {offered}local: *; }};")
        flags = ["code.o", "-Wl,--version-script=exports,-z,now,-z,noexecstack,--no-as-needed", "-ldl", "-lpthread"]
        flags += (f"-Wl,--defsym={name}={symbol}" for name, symbol in exports.items())
        if constructor:
            flags.append(f"-Wl,-init={constructor}")
        if needs:  # The linker records a library by the name that it gives itself, so an empty one stands in.
            _link(folder, "needed.so", "-xc", "/dev/null", "-Xlinker", f"-soname={needs}")
            flags.append("needed.so")
        _link(folder, "library.so", *flags)
        write_atomically(library, (folder / "library.so").read_bytes())
    return library


def _link(folder: Path, output: str, *flags: str) -> None:
    try:
        linked = subprocess.run(["cc", "-shared", "-o", output, *flags], cwd=folder, capture_output=True, text=True)
    except FileNotFoundError:
        raise InputError("linking a library to preload needs `cc`; install gcc or clang") from None
    if linked.returncode:
        raise InputError(f"cc cannot link a library to preload: {' '.join(linked.stderr.split())[-300:]}")
