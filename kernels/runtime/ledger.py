"""Putting a recycling strategy to the test, over an allocator that knows who holds each block.

Before each block lie its room and its holder. A block is never used twice, except within a flood.
"""

from dropbench.kernels.audit_layout import Fault, Ledger, Move
from dropbench.kernels.intrinsics.machine import Address, address_of, extern, inline, load, native, store
from dropbench.kernels.intrinsics.state import add
from dropbench.kernels.layout import NULL, WORD

_words = address_of("dropbench_ledger")
_allocate, _deallocate = extern("dropbench_allocate"), extern("dropbench_deallocate", returns=False)
_give_back = extern("dropbench_give_back", returns=False)

_ROOM_AT, _HOLDER_AT = -16, -8
_STRATEGY, _PROGRAM, _NOBODY = 0x5EED_0001, 0x5EED_0002, 0x5EED_0003


@inline
def _word(name: Ledger) -> Address:
    return _words() + name.value * WORD


@inline
def _fail(fault: Fault) -> None:
    store(_word(Ledger.FAULT), load(_word(Ledger.FAULT)) or fault.value)


@inline
def _holder(block: Address) -> int:
    return load(block + _HOLDER_AT) if load(_word(Ledger.START)) < block < load(_word(Ledger.FRESH)) else 0


@inline
def _rounded(size: int) -> int:
    return size + size_step() - 1 & -size_step()


@native()
def size_step() -> int:
    return load(_word(Ledger.STEP))


@native()
def thread_words() -> Address:
    return load(_word(Ledger.THREAD))


@native("noinline")
def allocate_block(size: int) -> Address:
    block, room = load(_word(Ledger.FRESH)) - _ROOM_AT, _rounded(size)
    if not 0 <= room <= load(_word(Ledger.END)) - block:
        _fail(Fault.UNBOUNDED)
        return NULL
    store(_word(Ledger.FRESH), block + (max(room, WORD) + 15 & -16))
    store(block + _ROOM_AT, room)
    store(block + _HOLDER_AT, _STRATEGY)
    add(_word(Ledger.KEPT_BYTES), room)
    return block


@native("noinline")
def allocate_list(size: int) -> Address:
    """Three blocks, each of which starts with the address of the next."""
    first = NULL
    for _ in range(3):
        block = allocate_block(max(size, WORD))
        if block != NULL:
            store(block, first)
            first = block
    return first


@native("noinline")
def free_block(block: Address) -> None:
    if _holder(block) != _STRATEGY:
        _fail(Fault.FREED_LIVE if _holder(block) == _PROGRAM else Fault.FREED_TWICE)
        return
    store(block + _HOLDER_AT, _NOBODY)
    store(block, -1)
    add(_word(Ledger.KEPT_BYTES), -load(block + _ROOM_AT))


@native("noinline")
def hold(block: Address, size: int) -> Address:
    """The program takes a block, and marks both its ends."""
    if _holder(block) != _STRATEGY:
        _fail(Fault.HANDED_OUT_LIVE if _holder(block) == _PROGRAM else Fault.HANDED_OUT_FREED)
    elif load(block + _ROOM_AT) < _rounded(size):
        _fail(Fault.TOO_SMALL)
    else:
        store(block + _HOLDER_AT, _PROGRAM)
        add(_word(Ledger.KEPT_BYTES), -load(block + _ROOM_AT))
        store(block, ~block)
        store(block + _rounded(size) - WORD, ~block)
    return block


@native("noinline")
def let_go(block: Address, size: int) -> None:
    if load(block) != ~block or load(block + _rounded(size) - WORD) != ~block:
        _fail(Fault.WROTE_TO_LIVE)
    store(block + _HOLDER_AT, _STRATEGY)
    add(_word(Ledger.KEPT_BYTES), load(block + _ROOM_AT))
    _deallocate(block, size)


@native()
def play(moves: Address, count: int, slots: Address) -> None:
    """Each move is four words: what to do, as which thread, with the block in which slot, of which size."""
    for at in range(moves, moves + count * 4 * WORD, 4 * WORD):
        move, slot, size = load(at), slots + load(at + 2 * WORD) * WORD, load(at + 3 * WORD)
        store(_word(Ledger.THREAD), load(at + WORD))
        if move == Move.ALLOCATE.value:
            store(slot, hold(_allocate(size), size))
        elif move == Move.ADOPT.value:
            store(slot, hold(allocate_block(size), size))
        elif move == Move.DEALLOCATE.value:
            let_go(load(slot), size)
        else:
            _give_back()
        if load(_word(Ledger.FAULT)):
            return


@native()
def flood(size: int, patience: int, limit_bytes: int) -> None:
    """Free blocks of one size, until the strategy has kept no more for as long again as it took to keep the most."""
    most_bytes, freed, freed_by_then = load(_word(Ledger.KEPT_BYTES)), 0, 0
    while freed < 2 * freed_by_then + patience and not load(_word(Ledger.FAULT)):
        fresh = load(_word(Ledger.FRESH))
        block = hold(allocate_block(size), size)
        if block == NULL:
            return
        end, freed = load(_word(Ledger.FRESH)), freed + 1
        let_go(block, size)
        if load(block + _HOLDER_AT) == _NOBODY and load(_word(Ledger.FRESH)) == end:
            store(_word(Ledger.FRESH), fresh)
        if load(_word(Ledger.KEPT_BYTES)) > most_bytes:
            most_bytes, freed_by_then = load(_word(Ledger.KEPT_BYTES)), freed
        if most_bytes > limit_bytes:
            _fail(Fault.UNBOUNDED)
