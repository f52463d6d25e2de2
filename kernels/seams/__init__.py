"""Numba: the parts of a build, other than its strategy and its allocator, that are chosen when it is linked."""
