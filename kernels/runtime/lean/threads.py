"""Calling a strategy's `give_back` when a thread ends. Every thread of the process starts through here."""

import errno

from dropbench.kernels.intrinsics.machine import Address, address_of, c_string, call, extern, load, native, store
from dropbench.kernels.intrinsics.process import RTLD_NEXT, as_int, dlsym, on_thread_end
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.objects import allocate_block, free_block
from dropbench.kernels.process_layout import Process

# Other destructors may free objects after ours has run. POSIX repeats those that ask for it this often.
_DESTRUCTOR_ROUNDS = 4

_runtime_edits, _give_back = extern("dropbench_runtime_edits"), extern("dropbench_give_back", returns=False)
_thread_begins, _thread_ends = address_of("dropbench_thread_begins"), address_of("dropbench_thread_ends")
_pthread_create = c_string("pthread_create")


@native()
def create_thread(thread: Address, attributes: Address, routine: Address, argument: int) -> int:
    create = dlsym(RTLD_NEXT, _pthread_create())
    if _runtime_edits() == NULL:
        return call(create, thread, attributes, routine, argument)
    on_thread_end(Process.RECYCLING_KEY, _thread_ends(), _DESTRUCTOR_ROUNDS)  # The first thread makes the key.
    start = allocate_block(2 * WORD)
    if start == NULL:
        return errno.EAGAIN
    store(start, routine)
    store(start + WORD, argument)
    error = as_int(call(create, thread, attributes, _thread_begins(), start))
    if error:
        free_block(start)
    return error


@native()
def thread_begins(start: Address) -> int:
    routine, argument = load(start), load(start + WORD)
    free_block(start)
    on_thread_end(Process.RECYCLING_KEY, _thread_ends(), _DESTRUCTOR_ROUNDS)
    return call(routine, argument)


@native()
def thread_ends(rounds_left: int) -> None:
    _give_back()
    on_thread_end(Process.RECYCLING_KEY, _thread_ends(), rounds_left - 1)
