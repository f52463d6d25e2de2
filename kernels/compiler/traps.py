"""The ways in which a well-formed program can fail to run, worded once for every back end."""

from dropbench.errors import InputError

OVERFLOW = "a natural number needs more than 63 bits; use a smaller argument, or UInt64"
TOO_DEEP = "the recursion is too deep; use a smaller argument, or look for a call that never returns"
EXHAUSTED = "the heap is exhausted; use a smaller argument"
UNREACHABLE = "the program reached ⊥"
CIRCULAR = "a constant needs its own value"
NO_TAG = "the text does not give the tags of this case's arms; use 'dropbench import', not Lean's trace"
NOT_NATURAL = "the result is not a natural number"


class Trap(InputError):
    """The program could not finish, and has no answer."""


class MemoryFault(Trap):
    """A leak, a double free, a use after free or a wild access: a bug in the program, or in a pass."""


class OutOfSteps(Trap):
    """The interpreter used up the steps that its caller allowed."""


def unimplemented(name: str) -> str:
    """The cause for calling something that has no body here."""
    return f"{name} is not implemented: it is not a known primitive, and this file has no body for it"
