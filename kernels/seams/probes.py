"""Probes in a counting build."""

from dropbench.kernels.intrinsics.machine import load, native, store
from dropbench.kernels.intrinsics.state import add, record, state
from dropbench.kernels.layout import LOGGED_CALL, LOGGED_DECREMENT, Event, State


@native("alwaysinline")
def probe(event: int, value: int) -> None:
    counter = state(State.EVENTS, event)
    if event == Event.PEAK_RING.value:
        store(counter, max(load(counter), value))
    else:
        add(counter, 1)
    if event == Event.DECREMENTS.value:
        record(value | LOGGED_DECREMENT)
    elif event == Event.CALLS.value and load(state(State.NESTING)) == 0:
        record(value | LOGGED_CALL)
