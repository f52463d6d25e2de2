"""Mechanical mutants of the shipped strategies, and what the gate says of each."""

import ast
import copy
import importlib.util
import multiprocessing
import re
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dropbench.errors import InputError
from dropbench.kernels.catalog import builds
from dropbench.kernels.catalog.strategies import STRATEGIES, resolve
from dropbench.kernels.catalog.strategy import Strategy
from dropbench.kernels.gate.verdict import Rejected, require
from dropbench.kernels.toolchain import cache, link, llvm
from dropbench.kernels.toolchain.build import compiled, generated
from dropbench.kernels.toolchain.tree import ours
from dropbench.workloads.spec import Spec

KERNELS = "dropbench.kernels"
_HELPERS = ("_atomic_decrement", "is_last_reference", "decrement", "constructor_fields", "fields", "push", "pop")
# Each strategy with the modules to mutate under it, and the functions to keep to. `recursive` is refused as it is.
TARGETS = [
    ("dfs", "strategies.dfs", ()),
    ("dfs", "objects", (*_HELPERS, "release", "is_big")),
    ("dfs-tail", "strategies.dfs_tail", ()),
    ("deque", "strategies.deque", ()),
    ("deque", "intrinsics.ring", ("after",)),
    ("stackless", "strategies.stackless", ()),
    ("prefetch", "strategies.prefetch", ()),
    ("adaptive", "strategies.adaptive.loop", ()),
    ("adaptive", "strategies.adaptive.pipeline", ()),
    ("adaptive", "objects", ("decrement_and_push",)),
    ("recycle", "strategies.recycle.loop", ()),
    ("recycle", "strategies.recycle.bins", ()),
]
LARGE_CAPACITY = 2048  # A nested call borrows a ring of this size from `malloc`.
_OTHER_BOUND = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_C_CHANGES = {
    "plain": [(r"__atomic_fetch_add\(&object->m_rc, 1, __ATOMIC_ACQ_REL\)", "object->m_rc++")],
    "shift": [(" > ", " >= "), (" <= ", " < "), (r"\b1\b", "2"), (r"\+ count", "+ count + 1"), (r"\b48\b", "49")],
    "drop": [(r"^ +(?!return|break|lean_object|int |for |case |default|\(void)\S.*;$", ";")],
}


class Mutant(NamedTuple):
    strategy: str
    module: str
    line: int
    kind: str  # "drop", "swap", "shift" or "plain".
    change: str
    text: str

    def __str__(self) -> str:
        return f"{self.module}:{self.line} {self.kind} {self.change}"


def python_mutants() -> Iterator[Mutant]:
    for strategy, module, functions in TARGETS:
        tree = ast.parse(ours().text(f"{KERNELS}.{module}"))
        for function in tree.body:
            if isinstance(function, ast.FunctionDef) and (not functions or function.name in functions):
                for line, kind, change in _mutate(function):
                    yield Mutant(strategy, module, line, kind, change, ast.unparse(tree))


def c_mutants() -> Iterator[Mutant]:
    text = STRATEGIES["plain-c"].path.read_text()
    code = re.sub(r"/\*.*?\*/", lambda comment: re.sub(r"[^\n]", " ", comment[0]), text, flags=re.DOTALL)
    for kind, changes in _C_CHANGES.items():
        for pattern, new in changes:
            for found in re.finditer(pattern, code, re.MULTILINE):
                line, mutated = (
                    code.count("\n", 0, found.start()) + 1,
                    code[: found.start()] + new + code[found.end() :],
                )
                yield Mutant("plain-c", "plain.c", line, kind, f"`{found[0].strip()}` to `{new}`", mutated)


def _mutate(function: ast.FunctionDef) -> Iterator[tuple[int, str, str]]:
    """Makes each change in place, and undoes it once the caller has looked."""
    for node in list(ast.walk(function)):
        for block in (getattr(node, name, None) for name in ("body", "orelse")):
            if isinstance(block, list):
                yield from _mutate_block(block)
        for replacement, kind in _variants(node):
            change, original = (
                f"`{_brief(node)}` to `{_brief(replacement)}` at column {node.col_offset}",
                copy.copy(node),
            )
            _become(node, replacement)
            yield original.lineno, kind, change
            _become(node, original)


def _mutate_block(block: list[ast.stmt]) -> Iterator[tuple[int, str, str]]:
    acting = [index for index, each in enumerate(block) if not re.match(r"['\"]|probe", ast.unparse(each))]
    for index in acting:
        statement, block[index] = block[index], ast.Pass()
        yield statement.lineno, "drop", f"`{_brief(statement)}`"
        block[index] = statement
    for one, other in pairwise(acting):
        block[one], block[other] = block[other], block[one]
        yield block[other].lineno, "swap", f"`{_brief(block[other])}` and `{_brief(block[one])}`"
        block[one], block[other] = block[other], block[one]


def _variants(node: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            yield ast.Constant(value + 1), "shift"
        case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Name("WORD")):
            yield copy.copy(left), "shift"
        case ast.Compare(left, operators, others):
            for index, operator in enumerate(operators):
                if type(operator) in _OTHER_BOUND:
                    shifted = [*operators[:index], _OTHER_BOUND[type(operator)](), *operators[index + 1 :]]
                    yield ast.Compare(left, shifted, others), "shift"
        case ast.Call(ast.Name("atomic_add_i32"), [address, amount]):
            at, by = ast.unparse(address), ast.unparse(amount)
            yield ast.parse(f"(load_i32({at}), store_i32({at}, load_i32({at}) + {by}))[0]", mode="eval").body, "plain"


def _become(node: ast.AST, other: ast.AST) -> None:
    node.__class__, node.__dict__ = type(other), dict(vars(other))


def _brief(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0][:60]


def verdicts(mutants: list[Mutant]) -> Iterator[str]:
    """For each mutant: "accepted", "does not compile", or the status with which the gate rejects it.

    A loop in C is tried on both layouts of objects, and one with a ring at a large capacity too.
    Each is compiled in a fork of this process, where Numba and the helpers are warm. That takes a third of the time.
    """
    from dropbench.kernels.toolchain.translate import translate

    for name in {mutant.strategy for mutant in mutants}:
        compiled(list(builds.of_strategy(resolve(Spec(name)), "malloc").values()))
    translate(builds.DFS)
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for mutant in mutants:
            yield pool.apply(_verdict, (mutant,))


def _verdict(mutant: Mutant) -> str:
    try:
        strategy = _compiled(mutant)
        require(strategy, str(mutant), sticky=True)
        if strategy.is_native:
            require(strategy, str(mutant), "lean-mimalloc")
        if "capacity" in STRATEGIES[mutant.strategy].keys:
            require(strategy._replace(parameter=LARGE_CAPACITY), str(mutant))
    except Rejected as rejection:
        return rejection.status
    except InputError:
        return "does not compile"
    return "accepted"


def _compiled(mutant: Mutant) -> Strategy:
    from dropbench.kernels.toolchain.translate import translate

    if mutant.strategy == "plain-c":
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "mutant.c").write_text(mutant.text)
            return resolve(Spec(f"{folder}/mutant.c"))
    name, original = f"{KERNELS}.{mutant.module}", resolve(Spec(mutant.strategy))
    for importer in ours().reached_from([original.source]):
        if name in ours().reached_from([importer]):
            sys.modules.pop(importer, None)
    module = sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
    exec(mutant.text, vars(module))
    strategy = original._replace(source=generated(translate(original.source).llvm, ".ll"))
    for build in builds.of_strategy(strategy, "malloc").values():
        cache.write(build.entry(), llvm.target_machine().emit_object(link.linked(build.units(), build.exports)))
    return strategy
