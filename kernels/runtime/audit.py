"""The native side of a check: stand-ins for `free` that destroy a block, and a watch on shared counts.

Each watched object lies on a page that cannot be written. A write to it faults, and the handler looks at the
instruction. It then plays the part of the other threads, just before and just after that one instruction.
"""

from mmap import PROT_READ, PROT_WRITE
from signal import SIGSEGV

from dropbench.kernels.audit_layout import POISON, WATCH_PAGE_BYTES, WATCHED_AT, Audit, Watch
from dropbench.kernels.intrinsics.machine import (
    Address,
    address_of,
    call,
    extern,
    inline,
    load,
    load_i32,
    load_u8,
    native,
    stack_words,
    store,
    store_i32,
)
from dropbench.kernels.intrinsics.state import add, record
from dropbench.kernels.layout import NULL, WORD

_words = address_of("dropbench_audit")
_protect, _set_handler, _abort = extern("mprotect"), extern("signal"), extern("abort", returns=False)

_SIGSEGV, _NUMBER_BITS = int(SIGSEGV), 31
# Where Linux on x86-64 tells a handler the address that faulted, the instruction, and the processor's flags.
_ADDRESS_AT, _INSTRUCTION_AT, _FLAGS_AT = 16, 168, 176
_SINGLE_STEP, _LOCK = 0x100, 0xF0


@inline
def _word(name: Audit) -> Address:
    return _words() + name.value * WORD


@inline
def _row(block: Address) -> Address:
    """The table's row for this address, which is empty unless a block of the heap is there."""
    index = (block >> 3) * 0x1E3779B97F4A7C15 >> 31
    while True:
        row = load(_word(Audit.TABLE)) + (index & load(_word(Audit.TABLE_MASK))) * 2 * WORD
        if load(row) == block or load(row) == NULL:
            return row
        index += 1


@native()
def enter_blocks(blocks: Address, extents: Address, count: int) -> None:
    for number in range(count):
        row = _row(load(blocks + number * WORD))
        store(row, load(blocks + number * WORD))
        store(row + WORD, load(extents + number * WORD) << _NUMBER_BITS | number)


@native()
def number_blocks(addresses: Address, count: int) -> None:
    """Replace each address by the number of the block there, or by -1."""
    for index in range(count):
        row = _row(load(addresses + index * WORD))
        store(addresses + index * WORD, load(row + WORD) & (1 << _NUMBER_BITS) - 1 if load(row) != NULL else -1)


@inline
def _poison(block: Address, size: int) -> None:
    for index in range(size >> 3):
        store(block + index * WORD, POISON)


@native()
def destroy(block: Address) -> None:
    """Stands in for `free` on a heap: logs a block's number and overwrites it. All other memory is left alone."""
    store(_word(Audit.LOWEST_STACK), min(load(_word(Audit.LOWEST_STACK)), stack_words(1)))
    row = _row(block)
    if load(row) != NULL:
        record((load(row + WORD) & (1 << _NUMBER_BITS) - 1) << 3)
        _poison(block, load(row + WORD) >> _NUMBER_BITS)


@native()
def first_overwritten(blocks: Address, extents: Address, freed: Address, count: int) -> int:
    """The number of a freed block that no longer holds just poison, or -1."""
    for number in range(count):
        for index in range(load_u8(freed + number) * load(extents + number * WORD) >> 3):
            if load(load(blocks + number * WORD) + index * WORD) != POISON:
                return number
    return -1


@native()
def destroy_and_free(block: Address) -> None:
    """Stands in for `free` in a program, which needs its memory again."""
    if block != NULL:
        add(_word(Audit.FREES), 1)
        _poison(block, call(load(_word(Audit.BLOCK_SIZE)), block))
        if load(_word(Audit.FREE)) != NULL:
            call(load(_word(Audit.FREE)), block)


@inline
def _watch(page: Address, word: Watch) -> Address:
    index = (page - load(_word(Audit.WATCHED))) // WATCH_PAGE_BYTES
    return load(_word(Audit.WATCHES)) + (index * Watch.WORDS.value + word.value) * WORD


@native()
def before_write(_signal: int, info: Address, context: Address) -> None:
    """The handler of SIGSEGV."""
    page = load(info + _ADDRESS_AT) & -WATCH_PAGE_BYTES
    if not load(_word(Audit.WATCHED)) <= page < load(_word(Audit.WATCHED_END)):
        _set_handler(_SIGSEGV, 0)  # A real crash, which now happens again and ends the process.
        return
    _protect(page, WATCH_PAGE_BYTES, PROT_READ | PROT_WRITE)
    count = load_i32(page + WATCHED_AT)
    if count >= -1:  # No other thread has a reference, so any instruction will do.
        return
    prefix = load(context + _INSTRUCTION_AT)
    while load_u8(prefix) in (0x26, 0x2E, 0x36, 0x3E, 0x66, 0x67, 0xF2, 0xF3):  # Those that may come before LOCK.
        prefix += 1
    if load_u8(prefix) != _LOCK:
        store(_watch(page, Watch.WAS_PLAINLY_WRITTEN), 1)
        return
    add(_watch(page, Watch.WRITES_LEFT), -1)
    if load(_watch(page, Watch.HAS_RIVAL)) and (count == -2 or load(_watch(page, Watch.WRITES_LEFT)) == 0):
        store_i32(page + WATCHED_AT, count + 1)
        store(_watch(page, Watch.HAS_RIVAL), 0)
    store(_word(Audit.STEPPING), page)
    store(context + _FLAGS_AT, load(context + _FLAGS_AT) | _SINGLE_STEP)


@native()
def after_write(_signal: int, _info: Address, context: Address) -> None:
    """The handler of SIGTRAP, which comes once that instruction has run."""
    page = load(_word(Audit.STEPPING))
    if not load(context + _FLAGS_AT) & _SINGLE_STEP:
        _abort()  # The loop ran into a breakpoint of its own.
    store(context + _FLAGS_AT, load(context + _FLAGS_AT) & ~_SINGLE_STEP)
    count = load_i32(page + WATCHED_AT)
    if count < 0 and count == load(_watch(page, Watch.FINAL_COUNT)):
        store_i32(page + WATCHED_AT, 0)
        store(_watch(page, Watch.WAS_FREED_ELSEWHERE), 1)
    elif load(_watch(page, Watch.WRITES_LEFT)):
        _protect(page, WATCH_PAGE_BYTES, PROT_READ)
