"""Where things are in memory during a check: what the native auditors and their Python callers share."""

from enum import IntEnum

POISON = 1  # Fills a freed block. As a field it is a scalar, and as a header an empty constructor that is about to die.


class Audit(IntEnum):
    """The words of the code that checks a strategy, which no timed code reads."""

    TABLE = 0  # A hash table of rows of two words: a block's address, and its extent in bytes above its number.
    TABLE_MASK = 1
    LOWEST_STACK = 2  # The deepest that the stack was at any free.
    BLOCK_SIZE = 3  # The allocator's functions, for the check of a program, and how often that has freed.
    FREE = 4
    FREES = 5
    WATCHED = 6  # The pages that hold one watched object each, and their end.
    WATCHED_END = 7
    WATCHES = 8  # For each of those pages, the words of Watch.
    STEPPING = 9  # The page that is writable for one instruction.
    WORDS = 10


class Watch(IntEnum):
    """What is known of one object whose count is shared between threads."""

    WRITES_LEFT = 0  # After these it is no longer watched.
    HAS_RIVAL = 1  # Another thread holds one more reference, and gives it up just before the loop gives up its last.
    FINAL_COUNT = 2  # If it survives. Once the count is this, other threads give up all the rest.
    WAS_FREED_ELSEWHERE = 3
    WAS_PLAINLY_WRITTEN = 4
    WORDS = 5


WATCH_PAGE_BYTES, WATCHED_AT = 4096, 16  # An object lies this far into its page, which leaves room for a prefix.


class Ledger(IntEnum):
    """The words of the allocator over which a recycling strategy is checked."""

    START = 0  # Its memory, the part never used, and the end.
    FRESH = 1
    END = 2
    STEP = 3  # Between the sizes of its blocks.
    THREAD = 4  # The words of the thread whose turn it is.
    KEPT_BYTES = 5
    FAULT = 6  # The first, if any.
    WORDS = 7


class Move(IntEnum):
    ALLOCATE = 0
    ADOPT = 1  # Take a block straight from the allocator, as parts of Lean's runtime do.
    DEALLOCATE = 2
    GIVE_BACK = 3


class Fault(IntEnum):
    HANDED_OUT_LIVE = 1
    HANDED_OUT_FREED = 2
    TOO_SMALL = 3
    FREED_LIVE = 4
    FREED_TWICE = 5
    WROTE_TO_LIVE = 6
    UNBOUNDED = 7
