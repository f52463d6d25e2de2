"""Allocating from mimalloc 3 as Lean 4.35 does: each thread keeps its heap at hand, and the fast path is in line.

The fast path reads mimalloc's private structures. So the first thread watches a real allocation and a real free, and
that path is taken only if they change what the offsets below predict. Otherwise it is `mi_theap_malloc_small`.
"""

import mmap

from dropbench.kernels.intrinsics.machine import (
    Address,
    address_of,
    at_most,
    extern,
    inline,
    load,
    load_u16,
    native,
    store,
    store_u16,
    unlikely,
)
from dropbench.kernels.intrinsics.process import as_int, on_thread_end, process_word, thread_word
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.objects import size_step
from dropbench.kernels.process_layout import Process, Thread

SMALL_BYTES = 1024
PAGES_AT = 0x118  # In a heap: for each size in words, the page to allocate from.
# In a page: the blocks to hand out, 16-bit counts of those in use and of all, and the blocks freed since.
FREE_AT, USED_AT, CAPACITY_AT, FREED_SINCE_AT = 8, 16, 18, 24
_MS_ASYNC = 1

_malloc, _malloc_small, _free = extern("mi_malloc"), extern("mi_theap_malloc_small"), extern("mi_free", returns=False)
_default_heap, _msync = extern("mi_theap_get_default"), extern("msync")
_forget_heap = address_of("dropbench_forget_heap")


@inline
def _page_for(heap: Address, size: int) -> Address:
    return load(heap + PAGES_AT + (size + WORD - 1 & -WORD))


@native("alwaysinline")
def allocate_block(size: int) -> Address:
    if unlikely(not at_most(size, SMALL_BYTES)):
        return int(_malloc(size))
    heap = load(thread_word(Thread.READABLE_HEAP))
    if unlikely(heap == NULL):
        return allocate_by_call(size)
    page = _page_for(heap, size)
    block = load(page + FREE_AT)
    if unlikely(block == NULL):
        return int(_malloc_small(heap, size))
    store(page + FREE_AT, load(block))
    store_u16(page + USED_AT, load_u16(page + USED_AT) + 1)
    store(block, NULL)
    return block


@native("noinline")
def allocate_list(size: int) -> Address:
    """One block, and all the others that its page has ready, where they can be counted without a walk."""
    size = max(size, size_step())  # A block of one word is smaller than a step.
    block = allocate_block(size)
    if block == NULL:
        return NULL
    store(block, NULL)
    heap = load(thread_word(Thread.READABLE_HEAP))
    if heap != NULL and at_most(size, SMALL_BYTES):
        page = _page_for(heap, size)
        if load(page + FREE_AT) != NULL and load(page + FREED_SINCE_AT) == NULL:
            store(block, load(page + FREE_AT))
            store(page + FREE_AT, NULL)
            store_u16(page + USED_AT, load_u16(page + CAPACITY_AT))
    return block


@native("noinline")
def allocate_by_call(size: int) -> Address:
    if not load(thread_word(Thread.HAS_ALLOCATED)):
        store(thread_word(Thread.HAS_ALLOCATED), 1)
        find_heap()
    heap = load(thread_word(Thread.HEAP))
    return int(_malloc_small(heap, size) if heap else _malloc(size))


@native("noinline", "cold")
def find_heap() -> None:
    first = _malloc(4 * WORD)  # This gives the thread a heap, and that heap a page with room.
    heap, is_first = _default_heap(), not load(process_word(Process.HEAP_KEY))
    on_thread_end(Process.HEAP_KEY, _forget_heap(), 1)
    store(thread_word(Thread.HEAP), heap)
    if is_first and _allocates_as_predicted(heap, 4 * WORD):
        store(process_word(Process.KNOWS_HEAPS), 1)
    if load(process_word(Process.KNOWS_HEAPS)):
        store(thread_word(Thread.READABLE_HEAP), heap)
    _free(first)


@native()
def forget_heap(_value: int) -> None:
    """mimalloc frees the heap of a thread that ends. What the thread allocates after that goes by `mi_malloc`."""
    store(thread_word(Thread.HEAP), NULL)
    store(thread_word(Thread.READABLE_HEAP), NULL)


@inline
def _is_mapped(address: Address) -> bool:
    return as_int(_msync(address & -mmap.PAGESIZE, 1, _MS_ASYNC)) == 0


@inline
def _is_all_accounted_for(page: Address) -> bool:
    """Is each block of the page in use, or on one of its two lists?"""
    missing = load_u16(page + CAPACITY_AT) - load_u16(page + USED_AT)
    for list_at in (FREE_AT, FREED_SINCE_AT):
        block = load(page + list_at)
        while block != NULL and missing >= 0 and _is_mapped(block):
            block, missing = load(block), missing - 1
    return missing == 0


@inline
def _allocates_as_predicted(heap: Address, size: int) -> bool:
    page = _page_for(heap, size)
    if not (_is_mapped(page) and _is_mapped(page + FREED_SINCE_AT) and _is_mapped(load(page + FREE_AT))):
        return False
    expected, used = load(page + FREE_AT), load_u16(page + USED_AT)
    following = load(expected)
    block = _malloc_small(heap, size)
    agrees = block == expected and load(page + FREE_AT) == following and load_u16(page + USED_AT) == used + 1
    agrees = agrees and _is_all_accounted_for(page)
    _free(block)
    return bool(agrees and load(page + FREED_SINCE_AT) == block and _is_all_accounted_for(page))
