"""The passes by name, and the running of several in turn."""

from collections.abc import Iterable, Iterator

from dropbench.errors import InputError, unknown
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.passes.closed_terms import closed_terms
from dropbench.workloads.ir.passes.devirtualize import devirtualize
from dropbench.workloads.ir.passes.free_locals import free_locals
from dropbench.workloads.ir.passes.ground import ground
from dropbench.workloads.ir.passes.refcount_pairs import refcount_pairs
from dropbench.workloads.ir.passes.rewrite import Pass, Rewritten
from dropbench.workloads.ir.passes.sink import sink
from dropbench.workloads.ir.passes.stack_promote import stack_promote
from dropbench.workloads.ir.passes.uncount import uncount
from dropbench.workloads.ir.verify.verifier import verify

# Each preparatory pass stands before the one that it serves. Any order is correct.
PASSES: dict[str, Pass] = {
    "closed-terms": closed_terms,
    "ground": ground,
    "stack-promote": stack_promote,
    "devirtualize": devirtualize,
    "uncount": uncount,
    "free-locals": free_locals,
    "refcount-pairs": refcount_pairs,
    "sink": sink,
}


def pass_names(text: str) -> tuple[str, ...]:
    """The passes in a comma-separated list. `none` is no pass, and `all` is every one, in the order above."""
    shorthands = {"none": (), "all": tuple(PASSES)}
    names: list[str] = []
    for word in text.replace(",", " ").split():
        if word not in PASSES and word not in shorthands:
            raise unknown("pass", word, [*PASSES, *shorthands])
        names += shorthands.get(word, (word,))
    return tuple(names)


def run_passes(program: ir.Program, names: Iterable[str]) -> Iterator[tuple[str, Rewritten]]:
    """Each named pass with its outcome. The input is verified first, and then whatever a pass changes."""
    verify(program)
    for name in pass_names(",".join(names)):
        outcome = PASSES[name](program)
        if outcome.program != program:
            program = outcome.program
            try:
                verify(program)
            except InputError as error:
                raise InputError(f"the result of {name} does not verify, so leave it out: {error}") from error
        yield name, outcome


def optimize(program: ir.Program, names: Iterable[str]) -> ir.Program:
    """`program` after the named passes, in the order given."""
    outcomes = [outcome for _, outcome in run_passes(program, names)]
    return outcomes[-1].program if outcomes else program
