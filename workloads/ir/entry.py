"""Where a run starts."""

from dropbench.errors import InputError, unknown
from dropbench.workloads.ir import syntax as ir
from dropbench.workloads.ir.primitives import NAT_LIMIT
from dropbench.workloads.ir.walk import reachable

_NUMBERS = ("tobj", "tagged", *ir.INTEGER_BYTES)


def runnable(program: ir.Program, entry: str, arg: int) -> ir.Program:
    """The part of `program` that `entry` reaches, provided that it is a function from `arg` to a number."""
    function = program.by_name.get(entry)
    if not isinstance(function, ir.Def):
        names = [decl.name for decl in program.decls if isinstance(decl, ir.Def) and _takes_a_number(decl)]
        if not names:
            raise InputError(f"{program.source} has no {entry!r}, nor any other function from a number to a number")
        raise InputError(f"{program.source}: {unknown('entry', entry, names[:200])}")
    if not _takes_a_number(function):
        raise InputError(f"{program.source}:{function.line}: {entry} must take one number and return one")
    size = ir.INTEGER_BYTES.get(str(function.params[0].type))
    if not 0 <= arg < (limit := min(256**size if size else NAT_LIMIT, NAT_LIMIT)):
        raise InputError(f"the argument {arg} is out of range; {entry} takes 0 to {limit - 1}")
    return reachable(program, entry)


def eager_constants(program: ir.Program) -> list[ir.Def]:
    """The constants that are built before the run, needed or not.

    A library's are left until their first use. Many are reached only by the message of a panic, and cannot run here.
    """
    constants = (decl for decl in program.decls if isinstance(decl, ir.Def) and not decl.params)
    return [constant for constant in constants if not constant.lazy and not constant.imported]


def _takes_a_number(function: ir.Def) -> bool:
    return len(function.params) == 1 and function.params[0].type in _NUMBERS and function.type in _NUMBERS
