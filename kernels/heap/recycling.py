"""Checking a strategy's `allocate`, `deallocate` and `give_back`, by playing the program and the allocator."""

import random
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dropbench.errors import CellError
from dropbench.kernels.audit_layout import Fault, Ledger, Move
from dropbench.kernels.heap.arena import untouched
from dropbench.kernels.layout import THREAD_WORDS
from dropbench.kernels.toolchain.load import Library

KEPT_LIMIT_BYTES = 64 << 20  # For one thread.
SIZES = [*range(8, 1033, 8), 2048, 4096, 4104, 8192, 1 << 16, 1 << 20]
THREADS, SLOTS, TURNS = 3, 600, 600

_FAULTS = {
    Fault.HANDED_OUT_LIVE: ("wrong block", "allocate handed out a block that was in use"),
    Fault.HANDED_OUT_FREED: ("wrong block", "allocate handed out something that is no block, or was freed"),
    Fault.TOO_SMALL: ("wrong block", "allocate handed out a block that is too small"),
    Fault.FREED_LIVE: ("early free", "free_block was given a block that was in use"),
    Fault.FREED_TWICE: ("double free", "free_block was given something that is no block, or was freed"),
    Fault.WROTE_TO_LIVE: ("wrong block", "a block was written to while it was in use"),
    Fault.UNBOUNDED: ("leak", f"one thread keeps more than {KEPT_LIMIT_BYTES >> 20} MiB of freed blocks"),
}


@cache
def check_recycling(code: Path) -> None:
    """Raise CellError unless the strategy in this build of the ledger is sound, on both steps of size."""
    ledger = np.zeros(Ledger.WORDS, np.int64)
    library = Library(code, {"dropbench_ledger": ledger.ctypes.data})

    for step in (8, 16):
        memory = untouched(8 * KEPT_LIMIT_BYTES)
        threads = np.zeros((THREADS, 2 * THREAD_WORDS), np.int64)  # The second half of each must stay as it is.
        ledger[:] = 0
        ledger[[Ledger.START, Ledger.FRESH, Ledger.END]] = memory.ctypes.data + np.array([0, 0, memory.nbytes])
        ledger[Ledger.STEP] = step
        moves = _moves().copy()
        moves[:, 1] = threads.ctypes.data + moves[:, 1] * threads.strides[0]
        slots = np.zeros(SLOTS, np.int64)

        library.call("play", moves, len(moves), slots)
        _require_all_returned(ledger, threads)
        for size in SIZES:
            library.call("flood", size, np.clip((1 << 22) // size, 16, 4096), KEPT_LIMIT_BYTES)
        library.call("play", moves, len(moves), slots)  # Again, now that whatever holds blocks is full.
        _require_all_returned(ledger, threads)


def _require_all_returned(ledger: NDArray[np.int64], threads: NDArray[np.int64]) -> None:
    if threads[:, THREAD_WORDS:].any():
        raise CellError("wrong block", f"the strategy wrote past the {THREAD_WORDS} words that a thread has")
    if ledger[Ledger.FAULT]:
        raise CellError(*_FAULTS[Fault(ledger[Ledger.FAULT])])
    if ledger[Ledger.KEPT_BYTES]:
        raise CellError("leak", f"{ledger[Ledger.KEPT_BYTES]:,} bytes were still kept after give_back")


@cache
def _moves() -> NDArray[np.int64]:
    """Threads take turns, each with a few neighbouring sizes, and free one another's blocks. All end empty."""
    chance, sizes, moves = random.Random(0), [0] * SLOTS, []
    for turn in range(TURNS):
        thread, usual = (THREADS - 1 - turn // 5) % THREADS, SIZES[turn // 2 * 7 % len(SIZES)]
        slots = chance.sample(range(SLOTS), 12 if usual <= 8192 else 2)
        for slot in slots * 3:
            if sizes[slot]:
                moves.append((Move.DEALLOCATE, thread, slot, sizes[slot]))
                sizes[slot] = 0
            else:
                sizes[slot] = max(8, usual + chance.choice((-8, -1, 0, 0, 0, 1, 8)))
                moves.append((Move.ADOPT if chance.random() < 0.2 else Move.ALLOCATE, thread, slot, sizes[slot]))
        if turn % 50 == 49:
            moves.append((Move.GIVE_BACK, thread, 0, 0))
    moves += [(Move.DEALLOCATE, slot % THREADS, slot, size) for slot, size in enumerate(sizes) if size]
    return np.array([*moves, *((Move.GIVE_BACK, thread, 0, 0) for thread in range(THREADS))], np.int64)
