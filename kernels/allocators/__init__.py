"""Allocators. Each module defines `allocate_small`, `allocate_big`, `free_small` and `free_big`."""
