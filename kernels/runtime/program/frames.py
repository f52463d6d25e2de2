"""For a program that has stack objects, under a strategy that recycles: those objects must never be kept."""

from dropbench.kernels.intrinsics.machine import Address, extern, load, native
from dropbench.kernels.objects import free_block
from dropbench.kernels.programs.globals import Global
from dropbench.kernels.runtime.program.core import word

_deallocate, _block_size = extern("dropbench_deallocate", returns=False), extern("dropbench_block_size")


@native("alwaysinline")
def free_small(dead: Address) -> None:
    """Stack objects need the flat allocator, whose first pages are the frames. It never hands those out."""
    if dead < load(word(Global.FRAMES_END)):
        free_block(dead)
    else:
        _deallocate(dead, _block_size(dead))
