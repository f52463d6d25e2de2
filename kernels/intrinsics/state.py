"""The global state, as native code sees it."""

from dropbench.kernels.intrinsics.machine import Address, address_of, inline, load, store
from dropbench.kernels.layout import WORD, State

_state = address_of("dropbench_state")


@inline
def state(word: State, index: int = 0) -> Address:
    """The address of one word of the state."""
    return _state() + (word.value + index) * WORD


@inline
def add(address: Address, amount: int) -> None:
    store(address, load(address) + amount)


@inline
def record(entry: int) -> None:
    """Append to the log. What does not fit is dropped: the room is twice what a right strategy needs."""
    cursor = load(state(State.LOG))
    if cursor < load(state(State.LOG_END)):
        store(cursor, entry)
    store(state(State.LOG), cursor + WORD)
