"""What code needs that is preloaded into another program: its own words, and a little of the C library."""

from dropbench.kernels.intrinsics.machine import Address, address_of, extern, inline, load, store
from dropbench.kernels.layout import WORD
from dropbench.kernels.process_layout import Process, Thread

RTLD_DEFAULT, RTLD_NEXT = 0, -1

dlsym = extern("dlsym")
_process, _thread = address_of("dropbench_process"), extern("dropbench_own_thread_words")
_create_key, _set_value = extern("pthread_key_create"), extern("pthread_setspecific")


@inline
def process_word(word: Process) -> Address:
    return _process() + word.value * WORD


@inline
def thread_word(word: Thread) -> Address:
    return int(_thread() + word.value * WORD)


@inline
def as_int(result: int) -> int:
    """A C function's `int`, which leaves the upper half of its register undefined."""
    return result << 32 >> 32


@inline
def on_thread_end(key: Process, function: Address, value: int) -> None:
    """Have `function(value)` called when this thread ends. A key's first use must come before any other thread's."""
    slot = process_word(key)
    if not load(slot):
        _create_key(slot, function)
        store(slot, load(slot) + 1)
    _set_value(load(slot) - 1, value)
