"""For a mimalloc that was seen to round every size above one word up to a multiple of 16 bytes."""

from dropbench.kernels.intrinsics.machine import native


@native("alwaysinline")
def size_step() -> int:
    return 16
