"""Where a runtime's own allocating and freeing are sent, so that a strategy sees all of it."""

from dropbench.kernels.intrinsics.machine import Address, c_string, call, extern, likely, native, unlikely
from dropbench.kernels.intrinsics.process import RTLD_DEFAULT, dlsym
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.objects import free_big, free_block, free_small, is_big, is_constructor, release, tag
from dropbench.workloads.graphs import kinds

_allocate, _deallocate = extern("dropbench_allocate"), extern("dropbench_deallocate", returns=False)
_operator_new = c_string("_Znwm")


@native()
def hook_malloc(size: int) -> Address:
    return int(_allocate(size))


@native()
def hook_new(size: int) -> Address:
    block: Address = _allocate(size)
    return block if likely(block) else throw_or_retry(size)


@native("noinline", "cold")
def throw_or_retry(size: int) -> Address:
    return call(dlsym(RTLD_DEFAULT, _operator_new()), size)


@native()
def hook_free_sized(block: Address, size: int) -> None:
    """For C++'s sized `delete` too. A block of one word may be smaller than the allocator's step."""
    if unlikely(size <= WORD):
        free_block(block)
    elif likely(block != NULL):
        _deallocate(block, size)


@native()
def hook_free_object(dead: Address) -> None:
    """Compiled code calls this once it has dealt with the object's fields itself."""
    if likely(is_constructor(dead)):
        free_small(dead)
    elif is_big(tag(dead)):
        free_big(dead)
    elif tag(dead) == kinds.BIGNUM:
        release(dead)
    else:
        free_small(dead)
