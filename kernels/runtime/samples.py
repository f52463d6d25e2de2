"""What only a timed sample needs of a heap: setting the caches, walking it, and counting instructions."""

from dropbench.kernels import layout
from dropbench.kernels.allocators.flat import PAGE_BYTES, page_of
from dropbench.kernels.intrinsics import machine
from dropbench.kernels.intrinsics.machine import Address, extern, load, load_i32, load_u16, native, store, store_u16
from dropbench.kernels.intrinsics.state import record
from dropbench.kernels.layout import VISITED, WORD
from dropbench.kernels.objects import fields, is_scalar, tag, words
from dropbench.kernels.runtime.callgrind import start_counting, stop_counting
from dropbench.kernels.runtime.clock import now_ns
from dropbench.workloads.graphs import kinds

_drop_roots = extern("dropbench_drop_roots")


@native()
def drop_roots_counted(roots: Address, count: int, gives_back: int) -> None:
    """`drop_roots`, with callgrind writing out the instructions of just that."""
    start_counting()
    _drop_roots(roots, count, gives_back)
    stop_counting()


@native()
def walk(roots: Address, count: int, stack: Address) -> int:
    """Visit all that the roots reach, depth first and left to right, as a program would."""
    started = now_ns()
    for root in words(roots, roots + count * WORD):
        store(stack, root)
        top = stack + WORD
        while top != stack:
            top -= WORD
            target = load(top)
            if load_i32(target) != 1:  # Only a shared object can be met twice.
                size = load_u16(target + layout.SIZE_AT)
                if size & VISITED:
                    continue
                store_u16(target + layout.SIZE_AT, size | VISITED)
            if tag(target) in (kinds.THUNK, kinds.REF):  # `fields` would rewrite them.
                continue
            start, end = fields(target)
            while end != start:
                end -= WORD
                if not is_scalar(load(end)):
                    store(top, load(end))
                    top += WORD
    return now_ns() - started


@native()
def warm(spans: Address, count: int) -> int:
    """Read every cache line of these pairs of start and end."""
    total = 0
    for index in range(count):
        for line in range(load(spans + index * 2 * WORD), load(spans + (index * 2 + 1) * WORD), layout.LINE_BYTES):
            total += load(line)
    return total


@native()
def drop_stretches(starts: Address, count: int, roots: Address, spans: Address, gives_back: int) -> int:
    """`drop_roots` for each of a capture's stretches, once its visits have been read into the cache, off the clock."""
    elapsed_ns = 0
    for index in range(count):
        row = starts + index * 2 * WORD
        root, visit, root_end, visit_end = load(row), load(row + WORD), load(row + 2 * WORD), load(row + 3 * WORD)
        if warm(spans + visit * 2 * WORD, visit_end - visit) == -1:  # Or LLVM would drop the reads as unused.
            machine.barrier()
        elapsed_ns += _drop_roots(roots + root * WORD, root_end - root, gives_back if index == count - 1 else 0)
    return elapsed_ns


@native()
def chill(spans: Address, count: int) -> None:
    """Evict every cache line of these pairs of start and end."""
    for index in range(count):
        for line in range(load(spans + index * 2 * WORD), load(spans + (index * 2 + 1) * WORD), layout.LINE_BYTES):
            machine.evict_line(line)
    machine.fence()


@native()
def record_free_lists(first: Address, end: Address) -> None:
    """Log every free block of these flat pages. A list that a double free has closed into a loop is cut short."""
    for start in range(first, end, PAGE_BYTES):
        block, room = load(page_of(start) + layout.PAGE_FREE_AT), PAGE_BYTES // WORD + 1
        while start <= block < start + PAGE_BYTES and room:
            record(block)
            block, room = load(block), room - 1


@native()
def scramble_predictor(branches: int, seed: int) -> None:
    """Take this many branches at random, so that the processor forgets the last sample's."""
    for _ in range(branches // 4):
        seed = seed * 6364136223846793005 + 1442695040888963407
        if seed & 1 << 40:
            machine.barrier()
        if seed & 1 << 45:
            machine.barrier()
        if seed & 1 << 50:
            machine.barrier()
        if seed & 1 << 55:
            machine.barrier()
