"""What a pass is, and the means by which it changes a function without mutating it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.passes.analysis.nest import Nest, nests
from dropbench.workloads.ir.text.printer import show_instruction


@dataclass(frozen=True)
class Remark:
    """Why one candidate was transformed, or why not. `line` is 0 for code that a pass generated."""

    declaration: str
    line: int
    subject: str
    applied: bool
    reason: str


@dataclass(frozen=True)
class Rewritten:
    """The new program, and a remark on each candidate."""

    program: ir.Program
    remarks: tuple[Remark, ...]


Pass = Callable[[ir.Program], Rewritten]


class Patch:
    """Edits to one function, collected while a pass reads it and applied at the end.

    Instructions are known by identity, as equal ones may stand in many places. A `Nest` shares none.
    """

    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self.remarks: list[Remark] = []
        self._replacements: dict[int, tuple[ir.Statement, ...]] = {}
        self._insertions: dict[tuple[int, int], list[ir.Statement]] = defaultdict(list)

    def replace(self, old: ir.Statement, *new: ir.Statement) -> None:
        """Put `new` in the place of `old`. With nothing new, delete it."""
        self._replacements[id(old)] = new

    def insert(self, block: ir.Block, index: int, new: ir.Statement) -> None:
        """Put `new` before statement `index` of `block`, after whatever was put there earlier."""
        self._insertions[id(block), index].append(new)

    def note(self, candidate: ir.Statement, applied: bool, reason: str) -> None:
        """Record the verdict on a candidate."""
        subject = show_instruction(candidate)
        self.remarks.append(Remark(self.nest.function.name, candidate.line, subject, applied, reason))

    def result(self) -> ir.Def:
        """The edited function. An untouched one is returned as it was written."""
        if not self._replacements and not self._insertions:
            return self.nest.original
        return replace(self.nest.function, body=self._edit(self.nest.function.body))

    def _edit(self, block: ir.Block) -> ir.Block:
        statements: list[ir.Statement] = []
        for index, statement in enumerate(block.statements):
            statements += self._insertions.get((id(block), index), ())
            if isinstance(statement, ir.Join):
                statements.append(replace(statement, body=self._edit(statement.body)))
            else:
                statements += self._replacements.get(id(statement), (statement,))
        statements += self._insertions.get((id(block), len(block.statements)), ())
        end = block.terminator
        if isinstance(end, ir.Case):
            end = replace(end, arms=tuple([replace(arm, body=self._edit(arm.body)) for arm in end.arms]))
        return ir.Block(tuple(statements), end)


def patches(program: ir.Program) -> list[Patch]:
    """An empty patch for each function."""
    return [Patch(nest) for nest in nests(program)]


def applied(program: ir.Program, edits: Iterable[Patch]) -> Rewritten:
    """`program` with its functions patched, and their remarks in the order of the source."""
    functions: dict[str, ir.Decl] = {}
    remarks: list[Remark] = []
    for patch in edits:
        functions[patch.nest.function.name] = patch.result()
        remarks += sorted(patch.remarks, key=lambda remark: remark.line)
    decls = tuple(functions.get(decl.name, decl) for decl in program.decls)
    return Rewritten(replace(program, decls=decls), tuple(remarks))


def each_function(program: ir.Program, edit: Callable[[Patch], None]) -> Rewritten:
    """Run a pass that looks at one function at a time."""
    edits = patches(program)
    for patch in edits:
        edit(patch)
    return applied(program, edits)
