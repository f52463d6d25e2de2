"""The block of memory that each loaded program has to itself, as native code and Python both see it.

It starts with the words below. The program's own constants, statics and string literals follow.
"""

from enum import IntEnum

SYMBOL = "dropbench_globals"
SMALL_CASCADE = 1 << 12  # Sizes below this are counted in a table, and the others are listed.

# The three words of a constant, and the values of the first.
STATUS_AT, VALUE_AT, WANTED_AT, CONSTANT_BYTES = 0, 8, 16, 24
UNBUILT, BUILDING, BUILT = 0, 1, 2

EXHAUSTED_SITE = 0  # A site is a place where a program can trap. This one belongs to the allocator.


class Global(IntEnum):
    ESCAPE = 0  # The jump buffer by which a trap leaves.
    TRAP = 1  # Its site.
    STACK_LIMIT = 2
    HEAP_BYTES = 3
    FRAME = 4  # The top of the shadow stack, which holds stack objects, and its bounds.
    FRAMES_START = 5
    FRAMES_END = 6
    PERSISTENT = 7  # The end of the list of all objects that constants hold.
    ANSWER = 8
    # The rest is written by counting builds only.
    ALLOCATIONS = 9
    STACK_OBJECTS = 10
    INCREMENTS = 11
    DECREMENTS = 12
    RELEASES = 13  # Stack objects too.
    LIVE_OBJECTS = 14
    LIVE_BYTES = 15
    PEAK_BYTES = 16
    MANUAL = 17  # The latest manual object that is not yet freed.
    SMALL_CASCADES = 18  # The address of the table.
    LARGE_CASCADES = 19  # The end of the list, and of its room.
    LARGE_CASCADES_END = 20
    WORDS = 21


class Note(IntEnum):
    """What a program tells the probes, over the events that a strategy reports."""

    INCREMENT = 100
    STACK_OBJECT = 101
    MANUAL_OBJECT = 102
