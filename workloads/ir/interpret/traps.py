"""The ways in which a well-formed program can fail to run, worded once for every back end."""

from typing import NamedTuple

from dropbench.errors import InputError


class Cause(NamedTuple):
    """`status` is what a cell's row says."""

    status: str
    text: str


OVERFLOW = Cause("overflow", "a natural number needs more than 63 bits; use a smaller argument, or UInt64")
TOO_DEEP = Cause("stack overflow", "the recursion is too deep; use a smaller argument, or see that it ends")
EXHAUSTED = Cause("out of memory", "the heap is exhausted; use a smaller argument")
UNREACHABLE = Cause("error", "the program reached ⊥")
CIRCULAR = Cause("error", "a constant needs its own value")
NO_TAG = Cause("error", "the tags of this case's arms are not given; use 'dropbench import', not Lean's trace")
NOT_NATURAL = Cause("error", "the result is an object, not a natural number")


def unimplemented(name: str) -> Cause:
    """For calling something that has no body here."""
    reason = "it is no known primitive, and has no body here, as when C code or `initialize` defines it"
    return Cause("unsupported", f"{name} is not implemented: {reason}")


class Trap(InputError):
    """The program could not finish, and has no answer."""

    def __init__(self, status: str, text: str) -> None:
        super().__init__(text)
        self.status = status


class MemoryFault(Trap):
    """A leak, a double free, a use after free or a wild access: a bug in the program, or in a pass."""

    def __init__(self, text: str) -> None:
        super().__init__("memory error", text)


class OutOfSteps(Trap):
    """The interpreter used up the steps that its caller allowed."""

    def __init__(self, steps: float) -> None:
        super().__init__("timeout", f"the interpreter was stopped after {steps:,} steps")
