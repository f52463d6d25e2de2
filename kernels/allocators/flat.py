"""An allocator in the shape of mimalloc, over one flat arena.

A page holds blocks of one size class, and has an entry in the page table:

    free    the first of its free blocks, each of which holds the address of the next
    used    how many of its blocks are allocated
    next    the page below it on its class's waiting stack, or FULL
    class   its size class

A page is its class's current page, or waiting, or full. It turns full when an allocation finds it
empty, and waits again at its next free. A block larger than a page has a run of pages to itself.
"""

from dropbench.kernels import layout
from dropbench.kernels.intrinsics.machine import Address, extern, inline, leading_zeros, load, native, store, unlikely
from dropbench.kernels.intrinsics.state import add, state
from dropbench.kernels.layout import NULL, PAGE_SHIFT, PAGE_WORDS, WORD, State

FULL = -1
PAGE_BYTES = 1 << PAGE_SHIFT
ENTRY_BYTES = PAGE_WORDS * WORD
EXACT_WORDS = 32  # Each size up to this has a class. Above it, four classes span each doubling.

_exit = extern("_exit", returns=False, cold=True)


@inline
def page_of(block: Address) -> Address:
    return load(state(State.PAGE_TABLE)) + (block >> PAGE_SHIFT) * ENTRY_BYTES


@inline
def _size_class(size: int) -> int:
    last_word = (size - 1) >> 3
    if last_word < EXACT_WORDS:
        return last_word
    shift = 61 - leading_zeros(last_word)
    return 4 * shift + (last_word >> shift) + 16


@inline
def _block_bytes(size_class: int) -> int:
    if size_class < EXACT_WORDS:
        return (size_class + 1) * WORD
    return (size_class % 4 + 5 << size_class // 4 - 5) * WORD


@native("alwaysinline")
def free_block(block: Address) -> None:
    page = page_of(block)
    following = load(page + layout.PAGE_FREE_AT)
    store(block, following)
    store(page + layout.PAGE_FREE_AT, block)
    add(page + layout.PAGE_USED_AT, -1)
    if unlikely(following == NULL) and load(page + layout.PAGE_NEXT_AT) == FULL:
        waiting = state(State.WAITING_PAGES, load(page + layout.PAGE_CLASS_AT))
        store(page + layout.PAGE_NEXT_AT, load(waiting))
        store(waiting, page)


@native("alwaysinline")
def allocate_block(size: int) -> Address:
    size_class = _size_class(size)
    page = load(state(State.CURRENT_PAGES, size_class))
    if unlikely(page == NULL or load(page + layout.PAGE_FREE_AT) == NULL):
        page = next_page(size_class)
    block = load(page + layout.PAGE_FREE_AT)
    store(page + layout.PAGE_FREE_AT, load(block))
    add(page + layout.PAGE_USED_AT, 1)
    return block


@native("noinline", "cold")
def next_page(size_class: int) -> Address:
    """Retire the class's current page, and make one with room current."""
    current, waiting = state(State.CURRENT_PAGES, size_class), state(State.WAITING_PAGES, size_class)
    if load(current) != NULL:
        store(load(current) + layout.PAGE_NEXT_AT, FULL)
    size = _block_bytes(size_class)
    page = load(waiting)
    if page != NULL:
        store(waiting, load(page + layout.PAGE_NEXT_AT))
    else:
        page = page_of(load(state(State.FRESH)))
        add(state(State.FRESH), size + PAGE_BYTES - 1 & -PAGE_BYTES)
        if load(state(State.FRESH)) > load(state(State.ARENA_END)):
            _exit(layout.EXIT_HEAP_EXHAUSTED)
        store(page + layout.PAGE_CLASS_AT, size_class)
    if load(page + layout.PAGE_USED_AT) == 0:
        # As in mimalloc, an empty page starts afresh, and forgets the order in which it was freed.
        first = (page - load(state(State.PAGE_TABLE))) // ENTRY_BYTES << PAGE_SHIFT
        block = first
        while block + 2 * size <= first + PAGE_BYTES:
            store(block, block + size)
            block += size
        store(block, NULL)
        store(page + layout.PAGE_FREE_AT, first)
    store(page + layout.PAGE_NEXT_AT, NULL)
    store(current, page)
    return page


@native("alwaysinline")
def block_size(block: Address) -> int:
    return _block_bytes(load(page_of(block) + layout.PAGE_CLASS_AT))
