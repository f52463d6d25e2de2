"""The memory of a library that is preloaded into another program, as its native code and its builder both see it."""

import mmap
from enum import IntEnum

LOOP = "lean_dec_ref_cold"

NOTES_VARIABLE = "DROPBENCH_NOTES"  # Names a folder, in which each process of an untimed run notes what it met.
# The files there: the memory maps of processes that were left alone, and three whose existence is the note.
UNTOUCHED, PATCHED, LOOP_INSTALLED, LOOP_CALLED = "untouched", "patched", "installed", "called"
EXIT_REFUSED = 78

CODE_PROTECTION = mmap.PROT_READ | mmap.PROT_EXEC
JUMP_BYTES = 5


class Process(IntEnum):
    """The words that all threads share. They start at zero."""

    HAS_LOOKED = 0  # For a Lean runtime that the library knows.
    EDITS = 1  # That runtime's rows, and the address that it was loaded at.
    BASE = 2
    OTHER_LEAN = 3  # The name of a Lean runtime that the library does not know.
    C_LOOP = 4  # The function of a user's library.
    WAS_CALLED = 5
    HEAP_KEY = 6  # Keys whose destructors run when a thread ends, plus one.
    RECYCLING_KEY = 7
    KNOWS_HEAPS = 8  # Has mimalloc's private layout been seen to be the one that we know?
    WORDS = 9


class Thread(IntEnum):
    """The words that each thread has to itself, apart from a strategy's. They start at zero."""

    HAS_ALLOCATED = 0
    HEAP = 1  # Its mimalloc heap.
    READABLE_HEAP = 2  # The same, if its layout is the one that we know.
    IS_LOOKING_UP = 3
    WORDS = 4


class Edit(IntEnum):
    """The first word of a row that says what to do to a runtime. Three more follow. Offsets are from its base."""

    END = 0
    HEADERS = 1  # Comes first: the address and length of the program headers that this runtime has.
    EXPECT = 2  # An offset, and the word that this runtime has there.
    WRITE = 3  # An offset, a word, and the protection to leave its page with.
    DIVERT = 4  # A function's offset, where to send its callers, and the offset of 16 spare bytes for a long jump.
    DIVERT_LOOP = 5  # The same for the loop, whose calls an untimed run notes.
    LEND = 6  # An offset, and a word of ours to store its address in.
    OPEN = 7  # The path of a user's library, and its function's name. Then that function's offset in the library.
    BIND = 8  # The offset of an import in that library, the offset in the runtime to put there, and a protection.
    LOAD = 9  # The path of a library that the user's needs.


ROW_WORDS = 4
