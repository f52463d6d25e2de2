"""Escape analysis, for Swift's stack promotion and MimIR's FreeLocals alike.

Each value gets the least depth at which something escapes through it: 0 for the object itself, 1 for its
fields, and so on. So returning a field of a local object keeps the object local. A depth only falls, and
takes few values, so the fixed point takes linear time.
"""

from collections import defaultdict
from collections.abc import Iterable

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.flow import Instruction, Node
from dropbench.workloads.ir.passes.analysis.calls import recursive_groups
from dropbench.workloads.ir.passes.analysis.sites import Sites
from dropbench.workloads.ir.text.printer import show_instruction

MAX_DEPTH = 4  # An escape from further down is counted at this depth, which errs on the safe side.

Key = tuple[str, str]  # A function, and a value in it.


class Escapes:
    """With `look_through`, callees, local containers and merges are followed, as in Swift. Without it,
    each of them is an escape, as in MimIR.
    """

    def __init__(self, program: ir.Program, functions: Iterable[Sites], *, look_through: bool) -> None:
        self._look_through = look_through
        self._functions = {sites.nest.function.name: sites for sites in functions}
        self._groups = recursive_groups(program)
        self._flows: dict[Key, list[tuple[Key, int]]] = defaultdict(list)
        self._found: dict[Key, tuple[int, str]] = {}
        causes: list[tuple[Key, str]] = []
        for name, sites in self._functions.items():
            for node in sites.nest.order:
                for instruction in node.instructions:
                    how, values = self._read(sites, node, instruction)
                    if values:
                        cause = f"{how} at `{show_instruction(instruction)}` in {name}"
                        causes += [((name, value), cause) for value in values]
        for key, cause in causes:
            self.add(*key, cause)

    def cause(self, function: str, var: str) -> str | None:
        """How the object escapes, if it does."""
        depth, cause = self._found.get((function, var), (MAX_DEPTH, ""))
        return cause if depth == 0 else None

    def add(self, function: str, value: str, cause: str) -> None:
        """Mark a value as escaping, with all that it holds."""
        pending = [((function, value), 0)]
        while pending:
            key, depth = pending.pop()
            if key not in self._found or depth < self._found[key][0]:
                self._found[key] = depth, cause
                flows = self._flows.get(key, ())
                pending += [(source, min(max(depth + step, 0), MAX_DEPTH)) for source, step in flows]

    def _read(self, sites: Sites, node: Node, instruction: Instruction) -> tuple[str, list[str]]:
        """Record where the instruction's operands flow. Return how any of them escape, and which."""
        nest, name = sites.nest, sites.nest.function.name

        def values(*variables: str) -> list[str]:
            return [value for var in variables for value in nest.values[var] if value != ir.ERASED]

        match instruction.expr if isinstance(instruction, ir.Let) else instruction:
            case ir.Ret(var):
                return "returned", values(var)
            case ir.Proj(_, parent) if isinstance(instruction, ir.Let):
                self._flow(name, values(parent), (name, instruction.var), +1)
            case ir.Ctor(_, args, place) if isinstance(instruction, ir.Let):
                if not self._look_through or place == "manual":
                    return "stored in memory", values(*args)
                self._flow(name, values(*args), (name, instruction.var), -1)
            case ir.Set(value=value):
                return "stored in memory", values(value)
            case ir.Pap(_, args):
                return "captured by a closure", values(*args)
            case ir.App(closure, args):
                return "passed to a closure", values(closure, *args)
            case ir.Del(var) | ir.Free(var):
                return "freed by the program", values(var)
            case ir.IsShared(var) if not self._look_through:
                return "tested for uniqueness", values(var)
            case ir.Call(target, args):
                if not self._look_through or target not in self._functions:
                    return "passed to a callee", values(*args)
                callee = self._functions[target].nest
                for arg, param in zip(args, callee.function.params, strict=True):
                    for value, received in zip(nest.values[arg], callee.values[param.name], strict=True):
                        self._flow(name, [value], (target, received), 0)
                if instruction is node.tail_call and self._groups[name] == self._groups[target]:
                    return "carried by a recursive tail call", [v for v in values(*args) if sites.holds[v]]
            case ir.Jmp() as jump:
                return self._jump(sites, node.successors[0], jump)
        return "", []

    def _jump(self, sites: Sites, target: Node, jump: ir.Jmp) -> tuple[str, list[str]]:
        name = sites.nest.function.name
        how, escaping = "carried round a loop" if target.loop else "passed out of its scope", []
        for value, received in sites.nest.passed(jump):
            self._flow(name, [value], (name, received), 0)
            if sites.holds[value] & (-1 if target.loop else ~sites.visible[target]):
                escaping.append(value)
            elif sites.holds[value] and value != received and not self._look_through:
                how = "merged with another value"
                escaping.append(value)
        return how, escaping

    def _flow(self, function: str, sources: list[str], target: Key, step: int) -> None:
        self._flows[target] += [((function, source), step) for source in sources if source != ir.ERASED]
