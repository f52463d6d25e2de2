"""Numba: the code that runs around a strategy, on a heap or in a program."""
