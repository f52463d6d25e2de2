"""How `adaptive` tells, from addresses alone, that the objects ahead will miss the cache.

Objects are scattered when sixteen in a row fall in many different kilobytes. Orderly ones fall in
one for each size class. Scattering matters only beyond the nearest caches, so the objects must
also lie far apart, or belong to a long cascade.
"""

from dropbench.kernels.intrinsics.machine import count_ones, stack_words
from dropbench.kernels.objects import NULL, WORD, Address, inline, is_scalar, load, native, store, words

FIRST_AFTER = 16  # Objects before the first survey. Nearly all real cascades are over by then.
INTERVAL = 1024  # Objects between surveys.
SAMPLE = 16
REPEATS = 5  # The most of a sample that may share a region with an earlier one. Of random objects, 2 do.
FAR_BYTES = 1 << 19
LONG_OBJECTS = 1 << 15
WIDE_BYTES = 64 * WORD  # The elements of a wider object are surveyed before any is touched.

SCATTERED = 0  # In place of a countdown.
NOTE_WORDS = 5
_AGE, _SEEN, _REGIONS, _LOWEST, _HIGHEST = range(0, NOTE_WORDS * WORD, WORD)


@inline
def begin(notes: Address) -> int:
    """Gives the number of objects until `observe` must be called."""
    store(notes + _AGE, 0)
    store(notes + _SEEN, 0)
    return FIRST_AFTER


@inline
def age(notes: Address) -> int:
    """About how many objects the cascade has freed."""
    return load(notes + _AGE)


@inline
def _note(notes: Address, target: Address) -> bool:
    """Add an object to the sample. Could the sample still turn out scattered?"""
    if load(notes + _SEEN) == 0:
        store(notes + _REGIONS, 0)
        store(notes + _LOWEST, target)
        store(notes + _HIGHEST, target)
    store(notes + _SEEN, load(notes + _SEEN) + 1)
    store(notes + _REGIONS, load(notes + _REGIONS) | 1 << (target >> 10 & 63))
    store(notes + _LOWEST, min(load(notes + _LOWEST), target))
    store(notes + _HIGHEST, max(load(notes + _HIGHEST), target))
    return load(notes + _SEEN) - count_ones(load(notes + _REGIONS)) <= REPEATS


@inline
def _outgrows_cache(notes: Address, objects: int) -> bool:
    return objects >= LONG_OBJECTS or load(notes + _HIGHEST) - load(notes + _LOWEST) >= FAR_BYTES


@native("noinline", "cold")
def observe(notes: Address, dead: Address, pending: Address) -> int:
    """Gives the number of objects until the next call, or SCATTERED.

    With nothing pending the cascade is a chain, where no order can overlap the misses.
    """
    if pending != NULL and _note(notes, dead):
        if load(notes + _SEEN) < SAMPLE:
            return 1
        if _outgrows_cache(notes, age(notes)):
            return SCATTERED
    store(notes + _SEEN, 0)
    store(notes + _AGE, age(notes) + INTERVAL)
    return INTERVAL


@native("noinline", "cold")
def elements_scatter(start: Address, end: Address) -> int:
    """Large orderly structures lie far apart too, but one after another."""
    notes = stack_words(NOTE_WORDS)
    begin(notes)
    rises, previous = 0, NULL
    for child in words(start, start + WIDE_BYTES):
        if is_scalar(child):
            continue
        if not _note(notes, child):
            break
        rises, previous = rises + (child > previous), child
        if load(notes + _SEEN) == SAMPLE:
            return int(2 < rises < SAMPLE - 2 and _outgrows_cache(notes, (end - start) // WORD))
    return 0
