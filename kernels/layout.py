"""Where things are in memory: the constants that native code and its Python callers share.

Objects are in Lean's layout. The header word holds a signed count in bytes 0-3, the size in 4-5,
the number of fields in 6 and the tag in 7. Once an object is dead, its low 48 bits are free for a link.
"""

from enum import IntEnum

WORD = 8
LINE_BYTES = 64
NULL = 0
BOXED_ZERO = 1  # A field with its low bit set is a scalar.

SIZE_AT, WIDTH_AT, TAG_AT = 4, 6, 7
LINK_MASK = (1 << 48) - 1
LAST_STICKY = 0xA0000000  # A count that is at most this when read as unsigned, and not above 0, never changes.
VISITED = 0x8000  # A bit that no size uses, with which a walk marks shared objects.

FIELDS_AT = 8  # Of a constructor. The value of a thunk, task or ref, and a promise's task, are here too.
LENGTH_AT, CAPACITY_AT, ELEMENTS_AT = 8, 16, 24  # Of arrays; strings have the first two.
CODE_POINTS_AT, CHARACTERS_AT = 24, 32
FUNCTION_AT, ARITY_AT, CAPTURED_AT, ARGUMENTS_AT = 8, 16, 18, 24
THUNK_CLOSURE_AT = 16
TASK_STATE_AT = 16  # Null once the task has finished.
LIMB_COUNTS_AT, LIMBS_AT, BIGNUM_BYTES = 8, 16, 24
CLASS_AT, DATA_AT = 8, 16  # Of an external. A class starts with the address of its finalizer.

# Without mimalloc, Lean keeps each small object's size in the word before its header.
# Closures, arrays, scalar arrays and strings are "big", whatever their size, and have no such prefix.
PREFIX_BYTES = 8
BIG_REQUEST = 1  # Added to a size, it asks the driver for a block with no prefix.

PAGE_SHIFT = 16  # The flat allocator's pages hold 64 KiB.
PAGE_WORDS = 4  # Per page in the page table, as below.
PAGE_FREE_AT, PAGE_USED_AT, PAGE_NEXT_AT, PAGE_CLASS_AT = 0, 8, 16, 24
SIZE_CLASSES = 160

THREAD_WORDS = 256  # What each thread has for a recycling strategy to keep its blocks in.
LOOKAHEAD = 64  # How many entries of its list the floor prefetches ahead.

# Exit statuses with which native code ends its process, since it cannot raise.
EXIT_HEAP_EXHAUSTED = 70


class State(IntEnum):
    """The words of the one block of global state, which every loaded unit shares."""

    DROP = 0  # The address of the strategy in use, and its parameter.
    PARAMETER = 1
    NESTING = 2  # How many tasks and promises are being released around the running loop.
    CURSOR = 3  # The floor's place in its list.
    LOG = 4  # The next word of the log that recording builds write, and the end of its room.
    LOG_END = 5
    PAGE_TABLE = 6  # Biased, so that an address shifted by PAGE_SHIFT indexes it.
    FRESH = 7  # The flat allocator's first page never used, and the end of its arena.
    ARENA_END = 8
    GIVE_BACK = 9  # The address of that function of the strategy in use, if it recycles.
    RELEASE = 10  # The function to which a counting build passes each block that it would free.
    CURRENT_PAGES = 16  # Per size class, the page to allocate from.
    WAITING_PAGES = CURRENT_PAGES + SIZE_CLASSES  # Per size class, a stack of other pages with room.
    THREAD = WAITING_PAGES + SIZE_CLASSES  # The words that a recycling strategy has to itself.
    EVENTS = THREAD + THREAD_WORDS  # A counter per Event.
    WORDS = EVENTS + 16


class Column(IntEnum):
    """The table of addresses through which the driver reads a graph."""

    TAGS = 0
    SIZES = 1
    COUNTS = 2
    OFFSETS = 3
    FIELDS = 4
    LIMBS = 5
    EXTERNAL_CLASS = 6
    SCALAR_STEP = 7  # Not an address: the scalar in field i is this times i, with its low bit set.


class Event(IntEnum):
    """What probes count. A result column is named after each."""

    DECREMENTS = 0  # References given up, whatever the count that they meet.
    ATOMIC_DECREMENTS = 1
    PUSHES = 2  # Onto the linked list.
    OVERFLOWS = 3  # Dead objects that found the ring full.
    PREFETCHES = 4
    PEAK_RING = 5  # A maximum, not a sum.
    CALLS = 6  # Of the strategy, nested ones included.


# A log entry is an address, with what happened to it in the low bits.
LOGGED_FREE, LOGGED_DECREMENT, LOGGED_FINALIZER, LOGGED_CALL, LOGGED_MASK = 0, 1, 2, 3, 7
