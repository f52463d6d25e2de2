"""Numba: the operations and small structures that Numba itself lacks."""
