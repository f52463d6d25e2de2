"""A first-in, first-out ring between two addresses. One slot stays empty, to tell full from empty."""

from dropbench.kernels.objects import WORD, Address, Event, inline, probe


@inline
def after(slot: Address, ring: Address, end: Address) -> Address:
    return ring if slot + WORD == end else slot + WORD


@inline
def probe_use(head: Address, tail: Address, ring: Address, end: Address) -> None:
    probe(Event.PEAK_RING, (tail - head + (end - ring if tail < head else 0)) // WORD)
