"""The ledger: one file of fixed size that every profiled process maps, and writes its findings to.

Since the file is shared, nothing has to be saved when a thread or process ends, and a longer command needs no more
room. Its parts are below, with their places in bytes. The file is sparse, so a part costs nothing until it is used.
"""

from enum import IntEnum

from dropbench.kernels.layout import WORD

LEDGER_VARIABLE = "DROPBENCH_LEDGER"  # It holds the file's path.


class Total(IntEnum):
    """The first words of the ledger."""

    SAMPLES = 0
    THREADS = 1  # That called the loop.
    WINDOWS = 2  # That were begun, whether or not they were kept.
    LARGEST = 3  # Twice the objects of the largest cascade, plus the number of the shelf that it is on.


# The ELF files that hold code: a hash table of paths. A row is the path's hash, and then its text.
FILES_AT, FILES, FILE_BYTES = 4096, 4096, 4096


class Place(IntEnum):
    """A row of the hash table of places in the code. Row 0 takes all that finds no room."""

    KEY = 0  # The number of the file, shifted by OFFSET_BITS, and the address within that file.
    CPU_NS = 1  # Of the samples taken here.
    CALLS = 2  # Of the loop, made from here. The remaining columns describe those calls too.
    OBJECTS = 3
    CYCLES = 4
    LARGEST = 5


PLACES_AT, PLACES, PLACE_BYTES, OFFSET_BITS = FILES_AT + FILES * FILE_BYTES, 1 << 18, len(Place) * WORD, 40


class Step(IntEnum):
    """What one entry of a trace stands for. A trace lists all that the loop did, in order.

    An entry is two words. The first holds the step in its low 3 bits, the object's address up to bit 47, ROOT if
    the object is the call's argument, and its tag in the top byte. The second holds the object's count as it was,
    and above that its size in words.
    """

    SCALAR = 0
    ENTERED = 1  # The loop turned to a dead object. The entries up to the next such one are its fields.
    FREED = 2
    FREED_ATOMIC = 3
    KEPT = 4
    KEPT_ATOMIC = 5
    PERSISTENT = 6


ENTRY_BYTES, STEP_MASK, ROOT = 2 * WORD, 7, 1 << 48

# Counters, in several stripes so that threads seldom share one. A stripe starts with the number of entries by
# [whether of a root][step][tag], and goes on with calls, objects and cycles by the bit length of a cascade's size.
STRIPES_AT, STRIPES, SIZE_CLASSES = PLACES_AT + PLACES * PLACE_BYTES, 64, 64
SIZES_AT = 2 * 8 * 256 * WORD
STRIPE_BYTES = SIZES_AT + SIZE_CLASSES * 3 * WORD


class Shelf(IntEnum):
    """The head of a place that keeps one trace. The entries follow it."""

    LOCK = 0
    WINDOW = 1  # The number of the window that is kept here.
    ENTRIES = 2
    CUT = 3  # 1 if the trace was longer than the shelf.


SHELF_HEAD_BYTES = len(Shelf) * WORD

# A window is a thread's consecutive calls, up to the one that brings it to WINDOW_ENTRIES. Each window of the run
# has the same chance to end up on a shelf.
WINDOWS_AT, WINDOWS, WINDOW_ENTRIES, WINDOW_ROOM = STRIPES_AT + STRIPES * STRIPE_BYTES, 64, 1 << 13, 1 << 16
WINDOW_BYTES = SHELF_HEAD_BYTES + WINDOW_ROOM * ENTRY_BYTES

# Two shelves take the largest cascade in turn, so that one is whole even if a process ends while it is copying.
LARGEST_AT, LARGEST_ROOM = WINDOWS_AT + WINDOWS * WINDOW_BYTES, 1 << 23
LARGEST_BYTES = SHELF_HEAD_BYTES + LARGEST_ROOM * ENTRY_BYTES

LEDGER_BYTES = LARGEST_AT + 2 * LARGEST_BYTES


class Own(IntEnum):
    """The words that each process has to itself."""

    LEDGER = 0  # Where it has mapped the ledger, and the path of that file.
    PATH = 1
    THREAD_KEY = 2  # Under which each thread finds its own record.
    CREATE_THREAD = 3  # The C library's pthread_create.
    RECENT_PLACES = 4  # A cache of rows, by the low 16 bits of an address.
    WORDS = RECENT_PLACES + (1 << 16)
