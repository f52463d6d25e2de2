"""Numba: allocators of blocks. Each defines `allocate_block`, which gives NULL if there is no room, and `free_block`.

One that serves objects with no size prefix also defines `block_size`. `seams/defaults.py` has the optional parts.
"""
