"""The two hash functions behind Lean's `Name`, in plain Python."""

import struct

EMPTY_NAME_HASH = 1723
STRING_SEED = 11
MULTIPLIER = 0xC6A4A7935BD1E995
SHIFT = 47
_MASK = 2**64 - 1


def string_hash(data: bytes) -> int:
    """MurmurHash64A, with Lean's seed."""
    whole = len(data) & ~7
    state = STRING_SEED ^ _times(len(data))
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        state = _times(state ^ _times(_fold(_times(word))))
    if tail := data[whole:]:
        state = _times(state ^ int.from_bytes(tail, "little"))
    return _fold(_times(_fold(state)))


def mix_hash(state: int, word: int) -> int:
    """Lean's `mixHash`. It xors with the multiplier at the step where Murmur multiplies by it."""
    return _times(state ^ _fold(_times(word)) ^ MULTIPLIER)


def _times(word: int) -> int:
    return word * MULTIPLIER & _MASK


def _fold(word: int) -> int:
    return word ^ word >> SHIFT
