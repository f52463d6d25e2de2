"""What a run did, as both the interpreter and a counting build report it."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Counts:
    """Exact events. An operation on a tagged or persistent value changes nothing, and is not counted."""

    allocations: int = 0  # From the allocator, so not stack objects.
    stack_objects: int = 0
    increments: int = 0  # `inc[n]` is one.
    decrements: int = 0  # Last references and those inside cascades too.
    peak_bytes: int = 0
    cascades: Counter[int] = field(default_factory=Counter)  # How many decrements freed this many objects.
    leaked: int = 0  # Manual objects never freed.


@dataclass(frozen=True)
class Execution:
    """`startup` counts the building of constants, whether before the run or on first use."""

    answer: int
    counts: Counts
    startup: Counts
    static_bytes: int
