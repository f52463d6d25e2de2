"""Numba: what a preloaded library does inside a Lean process."""
