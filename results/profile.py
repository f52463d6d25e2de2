"""What `dropbench profile` stores in profile.json. docs/profile.md explains each field."""

from datetime import datetime

from dropbench.results.records import Host, Record

FORMAT = 1
PROFILE, LARGEST, SAMPLE = "profile.json", "largest.npz", "sample.npz"
LARGE_CASCADE = 4096  # From about this many objects, the order of freeing can hide cache misses.


class Cascades(Record):
    """Some of the calls of the loop."""

    calls: int
    objects: int  # That they freed.
    time_share: float  # Of the time in all calls, the allocator's `free` included.


class SizeClass(Cascades):
    """The calls that freed from `least` to `most` objects each."""

    least: int
    most: int


class Caller(Cascades):
    """The calls that one function made."""

    name: str
    largest: int


class References(Record):
    """How many of the references that the loop gave up met each sort of value."""

    scalar: int
    freed: int
    freed_atomic: int
    surviving: int
    surviving_atomic: int
    persistent: int


class Capture(Record):
    """A saved graph."""

    calls: int
    objects: int  # Survivors included.
    objects_freed: int
    calls_cut: int  # How many of its calls were too long to keep whole.


class Profile(Record):
    format: int = FORMAT
    created: datetime
    host: Host
    command: str  # The profiled one, and how it was run.
    allocator: str | None
    prepare: str
    input: str

    # From the sampled run. Each share is of `cpu_ns`, which covers all the command's processes.
    cpu_ns: int
    samples: int
    loop_share: float
    free_share: float
    allocate_share: float

    # From the traced run.
    calls: int
    objects_freed: int
    largest_cascade: int
    threads: int
    sizes: list[SizeClass]
    kinds: dict[str, int]  # The objects freed, by kind.
    roots: References
    children: References
    callers: list[Caller]  # The costliest first.
    largest: Capture
    sample: Capture

    worth_trying: list[str]  # Strategies.
    warnings: list[str]


def large_share(sizes: list[SizeClass]) -> float:
    """How much of the time in cascades goes to large ones."""
    return sum(each.time_share for each in sizes if each.least >= LARGE_CASCADE)
