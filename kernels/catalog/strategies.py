"""The strategies that have names, and how a spec becomes one that can be built or loaded."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import InputError
from dropbench.kernels.lean.installation import find_lean
from dropbench.workloads.spec import Key, Spec, whole


class Strategy(NamedTuple):
    """`find` gives what a strategy is, `resolve` adds a spec's values, and `builds.built` its machine code."""

    summary: str
    source: str | None  # A module or file that defines `drop`. Without one, the loop is a C function.
    keys: Mapping[str, Key] = {}  # The first, if any, is passed to `drop` as its parameter.
    is_bound: bool = False  # Then it follows a list worked out beforehand, and suits dead graphs only.
    frees: bool = True
    library: str | None = None  # Of a C function.
    symbol: str = "drop"
    parameter: int = 0
    code: Mapping[str, Path] = {}  # The object code of each build, by the names in `builds.of_strategy`.

    @property
    def is_native(self) -> bool:
        return self.source is None

    @property
    def is_lean(self) -> bool:
        return self.symbol == "lean_dec_ref_cold"


def _capacity(default: int) -> dict[str, Key]:
    return {"capacity": Key(default, whole(1, 1 << 16), "slots in the ring, of which one stays empty")}


_HERE = "dropbench.kernels.strategies"
STRATEGIES = {
    "dfs": Strategy("Lean's list, threaded through dead objects", f"{_HERE}.dfs"),
    "deque": Strategy("a breadth-first ring that overflows to the list", f"{_HERE}.deque", _capacity(32)),
    "dfs-tail": Strategy("dfs, entering a dying last field at once", f"{_HERE}.dfs_tail"),
    "stackless": Strategy("Koka's true depth-first order, by pointer reversal", f"{_HERE}.stackless"),
    "recursive": Strategy("native recursion; overflows on deep heaps", f"{_HERE}.recursive"),
    "prefetch": Strategy("a ring of pending decrements, prefetched", f"{_HERE}.prefetch", _capacity(64)),
    "adaptive": Strategy("a trim dfs that starts to prefetch where objects scatter", f"{_HERE}.adaptive.loop"),
    "floor": Strategy("a bound: the same work, known beforehand", f"{_HERE}.floor", is_bound=True),
    "lean": Strategy("the installed Lean's own lean_dec_ref_cold", None, symbol="lean_dec_ref_cold"),
    "control": Strategy("the frozen loop of nightly runs; frees nothing", f"{_HERE}.control", frees=False),
}

_PARAMETER = {"parameter": Key(0, whole(0, 2**63 - 1), "the second argument of drop")}
_SYMBOL = {"symbol": Key("drop", str, "the function's name")}


def find(spec: Spec) -> Strategy:
    """The strategy that a spec names: one of ours, or a user's Python file or shared library."""
    if spec.name.lower() in STRATEGIES:
        return STRATEGIES[spec.name.lower()]
    path = spec.path
    if path.suffix in (".c", ".cc", ".cpp"):
        raise InputError(f"{spec.name} is source code; build it with `cc -O2 -shared -fPIC`, and give the .so file")
    if path.suffix != ".py" and not {".so", ".dylib"} & set(path.suffixes):
        raise spec.unknown("strategy", STRATEGIES)
    if not path.is_file():
        raise InputError(f"there is no strategy file {spec.name!r}")
    if path.suffix == ".py":
        return Strategy("a user's loop", str(path.resolve()), _PARAMETER)
    return Strategy("a user's C loop", None, _PARAMETER | _SYMBOL, library=str(path.resolve()))


def resolve(spec: Spec) -> Strategy:
    """The strategy with the spec's values in place of its keys, which lets it be pickled."""
    strategy = find(spec)
    values = spec.resolve(strategy.keys)
    library, symbol = strategy.library, values.get("symbol", strategy.symbol)
    if strategy.is_lean:
        library = _lean_runtime()
    elif library:
        _require_symbol(library, symbol)
    return strategy._replace(keys={}, library=library, symbol=symbol, parameter=next(iter(values.values()), 0))


def _lean_runtime() -> str:
    lean = find_lean()
    if lean.has_mimalloc:
        raise InputError(
            "this Lean frees into a mimalloc of its own, where its loop cannot be checked; "
            "for the strategy 'lean', use a build without LEAN_MIMALLOC, such as conda-forge's lean4"
        )
    if not lean.runtime.exists():
        raise InputError(f"Lean's runtime {lean.runtime} is missing; install a Lean that has it")
    return str(lean.runtime)


def _require_symbol(library: str, symbol: str) -> None:
    """Load the library in a process that may crash."""
    probe = "import ctypes, sys; ctypes.CDLL(sys.argv[1])[sys.argv[2]]"
    loaded = subprocess.run([sys.executable, "-Sc", probe, library, symbol], capture_output=True, text=True)
    if loaded.returncode:
        cause = loaded.stderr.strip().rpartition("Error: ")[2] or "it crashed"
        raise InputError(f"cannot load {symbol!r} from {library}: {cause}; name the function with symbol=NAME")
