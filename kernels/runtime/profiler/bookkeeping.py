"""What becomes of a call's trace: it is counted, and kept if it is the largest or falls in the sample."""

import fcntl
import mmap

from dropbench.kernels.intrinsics.machine import (
    Address,
    atomic_add,
    atomic_swap_if,
    extern,
    inline,
    leading_zeros,
    load,
    native,
    store,
    unlikely,
)
from dropbench.kernels.intrinsics.state import add
from dropbench.kernels.layout import EXIT_HEAP_EXHAUSTED, NULL, WORD
from dropbench.kernels.profiler import layout
from dropbench.kernels.profiler.layout import ENTRY_BYTES, LARGEST_ROOM, Own, Place, Shelf, Total
from dropbench.kernels.runtime.profiler.ledger import (
    column,
    cpu_ns,
    ledger,
    map_memory,
    open_file,
    own,
    place_of,
    scrambled,
    total,
)

# A thread's record.
_STRIPE_AT = 0
_CLOCK_COST_AT = 8  # The cycles between two readings of the clock, with nothing in between.
_STARTED_AT, _CYCLES_AT = 16, 24  # When the clock was last started, and the call's cycles before that.
_SPILLED_AT = 32  # How many of the call's entries have left the buffer.
_WINDOW_AT, _WINDOW_ENTRIES_AT, _SHELF_AT = 40, 48, 56  # The window's number, its length so far, and where it goes.
_CHECKED_AT, _CHECKED_NS_AT = 64, 72  # When the thread last read its CPU time, in cycles, and what it read.
BUFFER_AT, BUFFER_END_AT = 128, 128 + 512 * ENTRY_BYTES
_SPILL_AT = 16384  # The trace of a call that overflows the buffer, up to LARGEST_ROOM entries.
_RECORD_BYTES = _SPILL_AT + LARGEST_ROOM * ENTRY_BYTES

_LONG_CYCLES, _MOST_CYCLES_PER_NS = 100_000, 5
_MAP_NORESERVE = 0x4000
_cycle_counter, _wait_for_loads = extern("llvm.readcyclecounter"), extern("llvm.x86.sse2.lfence", returns=False)
_get_specific, _set_specific = extern("pthread_getspecific"), extern("pthread_setspecific")
_copy, _munmap, _madvise, _flock, _close = map(extern, ("memcpy", "munmap", "madvise", "flock", "close"))
_exit = extern("_exit", returns=False, cold=True)


@inline
def _clock() -> int:
    _wait_for_loads()
    return int(_cycle_counter())


@inline
def begin_call() -> Address:
    """Start the clock, and give this thread's record."""
    thread: Address = _get_specific(load(own(Own.THREAD_KEY)))
    if unlikely(thread == NULL):
        thread = begin_thread()
    store(thread + _CYCLES_AT, 0)
    store(thread + _SPILLED_AT, 0)
    _start_clock(thread)
    return thread


@native("noinline", "cold")
def begin_thread() -> Address:
    private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
    thread: Address = map_memory(NULL, _RECORD_BYTES, mmap.PROT_READ | mmap.PROT_WRITE, private, -1, 0)
    if thread == -1:
        _exit(EXIT_HEAP_EXHAUSTED)
    _set_specific(load(own(Own.THREAD_KEY)), thread)
    stripe = atomic_add(total(Total.THREADS), 1) % layout.STRIPES
    store(thread + _STRIPE_AT, ledger() + layout.STRIPES_AT + stripe * layout.STRIPE_BYTES)
    store(thread + _WINDOW_ENTRIES_AT, layout.WINDOW_ENTRIES)
    cost = 1 << 62
    for _ in range(8):  # The least of several means, since an interrupt may spoil one.
        started = now = _clock()
        for _ in range(32):
            now = _clock()
        cost = min(cost, (now - started) // 32)
    store(thread + _CLOCK_COST_AT, cost)
    return thread


@native()
def end_thread(thread: Address) -> None:
    _munmap(thread, _RECORD_BYTES)


@native("noinline")
def empty_buffer(thread: Address) -> None:
    """Make room in the middle of a call, with the clock stopped."""
    _stop_clock(thread)
    _count_entries(thread, thread + BUFFER_END_AT)
    _spill(thread, thread + BUFFER_END_AT)
    _start_clock(thread)


@inline
def end_call(thread: Address, cursor: Address, objects: int, caller: Address) -> None:
    _stop_clock(thread)
    _count_entries(thread, cursor)
    _count_call(thread, objects, place_of(caller))
    trace, entries = thread + BUFFER_AT, (cursor - thread - BUFFER_AT) // ENTRY_BYTES
    if load(thread + _SPILLED_AT):
        _spill(thread, cursor)
        trace, entries = thread + _SPILL_AT, load(thread + _SPILLED_AT)
    _add_to_window(thread, trace, entries)
    if unlikely(objects > load(total(Total.LARGEST)) >> 1):
        _keep_as_largest(trace, entries, objects)
    if unlikely(entries > layout.WINDOW_ROOM):
        _madvise(thread + _SPILL_AT, LARGEST_ROOM * ENTRY_BYTES, mmap.MADV_DONTNEED)


@inline
def _start_clock(thread: Address) -> None:
    now = _clock()
    if unlikely(now - load(thread + _CHECKED_AT) > _LONG_CYCLES):
        store(thread + _CHECKED_NS_AT, cpu_ns())
        now = _clock()
        store(thread + _CHECKED_AT, now)
    store(thread + _STARTED_AT, now)


@inline
def _stop_clock(thread: Address) -> None:
    """The counter runs on while the thread waits for a core. Its CPU time, which is slow to read, bounds that error."""
    cycles = _clock() - load(thread + _STARTED_AT) - load(thread + _CLOCK_COST_AT)
    if unlikely(cycles > _LONG_CYCLES):
        cycles = min(cycles, (cpu_ns() - load(thread + _CHECKED_NS_AT)) * _MOST_CYCLES_PER_NS)
    add(thread + _CYCLES_AT, cycles)


@inline
def _count_entries(thread: Address, end: Address) -> None:
    for entry in range(thread + BUFFER_AT, end, ENTRY_BYTES):
        word = load(entry)
        row = (8 if word & layout.ROOT else 0) + (word & layout.STEP_MASK)
        atomic_add(load(thread + _STRIPE_AT) + (row << 8 | word >> 56 & 0xFF) * WORD, 1)


@inline
def _count_call(thread: Address, objects: int, place: Address) -> None:
    cycles = load(thread + _CYCLES_AT)
    of_size = load(thread + _STRIPE_AT) + layout.SIZES_AT + (64 - leading_zeros(objects)) * 3 * WORD
    for row in (of_size, column(place, Place.CALLS)):
        atomic_add(row, 1)
        atomic_add(row + WORD, objects)
        atomic_add(row + 2 * WORD, cycles)
    largest = load(column(place, Place.LARGEST))
    while largest < objects:
        largest = atomic_swap_if(column(place, Place.LARGEST), largest, objects)


@inline
def _spill(thread: Address, end: Address) -> None:
    spilled, entries = load(thread + _SPILLED_AT), (end - thread - BUFFER_AT) // ENTRY_BYTES
    if spilled + entries <= LARGEST_ROOM:  # The room is a whole number of buffers, so none is left half copied.
        _copy(thread + _SPILL_AT + spilled * ENTRY_BYTES, thread + BUFFER_AT, entries * ENTRY_BYTES)
    store(thread + _SPILLED_AT, spilled + entries)


@inline
def _head(shelf: Address, word: Shelf) -> Address:
    return shelf + word.value * WORD


@inline
def _shelve(shelf: Address, room: int, trace: Address, entries: int) -> None:
    """Add to a shelf as much of a trace as fits."""
    held = load(_head(shelf, Shelf.ENTRIES))
    added = min(entries, room - held)
    _copy(shelf + layout.SHELF_HEAD_BYTES + held * ENTRY_BYTES, trace, added * ENTRY_BYTES)
    store(_head(shelf, Shelf.CUT), added < entries)
    atomic_add(_head(shelf, Shelf.ENTRIES), added)


@inline
def _add_to_window(thread: Address, trace: Address, entries: int) -> None:
    """Reservoir sampling, with the lot drawn as a window begins, so that one that is never finished counts too."""
    if load(thread + _WINDOW_ENTRIES_AT) >= layout.WINDOW_ENTRIES:
        earlier = atomic_add(total(Total.WINDOWS), 1)
        lot = earlier if earlier < layout.WINDOWS else scrambled(earlier) % (earlier + 1)
        drawn = ledger() + layout.WINDOWS_AT + lot * layout.WINDOW_BYTES
        store(thread + _SHELF_AT, drawn if lot < layout.WINDOWS else NULL)
        store(thread + _WINDOW_AT, earlier + 1)
        store(thread + _WINDOW_ENTRIES_AT, 0)
    add(thread + _WINDOW_ENTRIES_AT, entries)
    shelf, window = load(thread + _SHELF_AT), load(thread + _WINDOW_AT)
    if shelf == NULL:
        return
    if atomic_swap_if(_head(shelf, Shelf.LOCK), 0, 1):  # Another window has drawn this shelf too. Never wait for it.
        store(thread + _SHELF_AT, NULL)
        return
    if window > load(_head(shelf, Shelf.WINDOW)):
        store(_head(shelf, Shelf.ENTRIES), 0)
        store(_head(shelf, Shelf.WINDOW), window)
    if window == load(_head(shelf, Shelf.WINDOW)):
        _shelve(shelf, layout.WINDOW_ROOM, trace, entries)
    atomic_add(_head(shelf, Shelf.LOCK), -1)


@inline
def _keep_as_largest(trace: Address, entries: int, objects: int) -> None:
    """This must wait its turn, so it takes a lock on the file, which the kernel releases if its holder dies."""
    file = open_file()
    _flock(file, fcntl.LOCK_EX)
    largest = load(total(Total.LARGEST))
    if objects > largest >> 1:
        spare = 1 - (largest & 1)
        shelf = ledger() + layout.LARGEST_AT + spare * layout.LARGEST_BYTES
        store(_head(shelf, Shelf.ENTRIES), 0)
        _shelve(shelf, LARGEST_ROOM, trace, entries)
        store(total(Total.LARGEST), objects << 1 | spare)
    _flock(file, fcntl.LOCK_UN)  # Closing would not do, if a child had been forked meanwhile.
    _close(file)
