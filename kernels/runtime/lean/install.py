"""The library's constructor: it edits the runtime's image in memory, before Lean's `main` starts any thread."""

import mmap
import os

from dropbench.kernels import process_layout
from dropbench.kernels.intrinsics.machine import Address, address_of, c_string, extern, inline, load, native, store
from dropbench.kernels.intrinsics.process import as_int, dlsym, process_word
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.process_layout import CODE_PROTECTION, JUMP_BYTES, Edit, Process
from dropbench.kernels.runtime.lean.notes import is_noting, note, note_memory_map
from dropbench.kernels.runtime.lean.recognize import ROW_BYTES, known_runtimes

_JUMP = 0xE9  # Followed by a distance of 32 bits.
_JUMP_BY_NEXT_WORD = 0x0000_0000_0002_25FF  # jmp *2(%rip), and two bytes of padding.

_runtime_edits, _loop = extern("dropbench_runtime_edits"), extern("dropbench_loop", returns=False)
_witness = address_of("dropbench_witness")
_mprotect, _dlopen, _dlerror = extern("mprotect"), extern("dlopen"), extern("dlerror")
_write, _strlen, _exit = extern("write"), extern("strlen"), extern("_exit", returns=False)

_patched, _installed, _called = map(
    c_string, (process_layout.PATCHED, process_layout.LOOP_INSTALLED, process_layout.LOOP_CALLED)
)
_other_lean = c_string("dropbench: the preloaded library was made for another Lean; export it again for ")
_protected = c_string("dropbench: this system forbids changing the code of a running Lean; link an exported .o")
_unloadable = c_string("dropbench: the loop's library does not load in this Lean; link it without -z now: ")
_nothing, _newline = c_string(""), c_string("\n")


@native()
def install() -> None:
    row = _runtime_edits()
    if row != NULL:
        _apply(row, load(process_word(Process.BASE)))
        note(_patched())
    elif is_noting():
        note_memory_map()
    elif load(process_word(Process.OTHER_LEAN)) and load(known_runtimes()):
        refuse(_other_lean(), load(process_word(Process.OTHER_LEAN)))


@inline
def _apply(row: Address, base: Address) -> None:
    library = NULL
    while load(row) != Edit.END.value:
        edit, first, second, third = load(row), load(row + WORD), load(row + 2 * WORD), load(row + 3 * WORD)
        if edit == Edit.WRITE.value:
            overwrite(base + first, second, third)
        elif edit == Edit.DIVERT.value:
            divert(base + first, second, base + third)
        elif edit == Edit.DIVERT_LOOP.value:
            divert(base + first, _witness() if is_noting() else second, base + third)
            note(_installed())
        elif edit == Edit.LEND.value:
            store(second, base + first)
        elif edit == Edit.OPEN.value:
            store(process_word(Process.C_LOOP), dlsym(open_library(first, os.RTLD_LOCAL), second))
            library = load(process_word(Process.C_LOOP)) - third
        elif edit == Edit.LOAD.value:
            open_library(first, os.RTLD_GLOBAL)
        elif edit == Edit.BIND.value:
            overwrite(library + first, base + second, third)
        row += ROW_BYTES


@native("noinline")
def open_library(path: Address, scope: int) -> Address:
    handle: Address = _dlopen(path, os.RTLD_LAZY | scope)
    if handle == NULL:
        refuse(_unloadable(), _dlerror())
    return handle


@native("noinline")
def overwrite(address: Address, word: int, protection: int) -> None:
    page = address & -mmap.PAGESIZE
    if as_int(_mprotect(page, address + WORD - page, protection | mmap.PROT_WRITE)):
        refuse(_protected(), _nothing())
    store(address, word)
    _mprotect(page, address + WORD - page, protection)


@native("noinline")
def divert(entry: Address, target: Address, spare: Address) -> None:
    """Put a jump at a function's entry. An executable lies too far from a library for one jump, and takes two."""
    distance = target - (entry + JUMP_BYTES)
    if distance != as_int(distance):
        overwrite(spare, _JUMP_BY_NEXT_WORD, CODE_PROTECTION)
        overwrite(spare + WORD, target, CODE_PROTECTION)
        distance = spare - (entry + JUMP_BYTES)
    overwrite(entry, load(entry) & -1 << 8 * JUMP_BYTES | (distance & 0xFFFFFFFF) << 8 | _JUMP, CODE_PROTECTION)


@native()
def witness(root: Address) -> None:
    """Stands before the loop in an untimed run."""
    if not load(process_word(Process.WAS_CALLED)):
        store(process_word(Process.WAS_CALLED), 1)
        note(_called())
    _loop(root)


@native("noinline", "cold")
def refuse(cause: Address, detail: Address) -> None:
    """To go on without the loop would give times that are not what they claim to be."""
    for text in (cause, detail, _newline()):
        _write(2, text, _strlen(text))
    _exit(process_layout.EXIT_REFUSED)
