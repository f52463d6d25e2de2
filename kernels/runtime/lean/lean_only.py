"""Who serves `malloc` and its kin: mimalloc in a Lean process, and in any other whoever served them before."""

from dropbench.kernels.intrinsics.machine import Address, address_of, extern, load, native, store, unlikely
from dropbench.kernels.intrinsics.process import RTLD_NEXT, dlsym, thread_word
from dropbench.kernels.layout import NULL
from dropbench.kernels.process_layout import Thread

_runtime_edits, _no_room = extern("dropbench_runtime_edits"), address_of("dropbench_no_room")


@native("alwaysinline")
def server(slot: Address, mimallocs: Address, name: Address) -> Address:
    """The function to call in place of the one of this name. The slot remembers it."""
    return choose_server(slot, mimallocs, name) if unlikely(load(slot) == NULL) else load(slot)


@native("noinline", "cold")
def choose_server(slot: Address, mimallocs: Address, name: Address) -> Address:
    if load(thread_word(Thread.IS_LOOKING_UP)):  # Before glibc 2.34, `dlsym` asks for a block that it can do without.
        return _no_room()
    store(thread_word(Thread.IS_LOOKING_UP), 1)
    store(slot, mimallocs if _runtime_edits() else dlsym(RTLD_NEXT, name))
    store(thread_word(Thread.IS_LOOKING_UP), 0)
    return load(slot)


@native()
def no_room() -> Address:
    return NULL
