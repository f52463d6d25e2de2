"""Numba: one file or folder for each strategy. Each defines `drop(root, parameter)`."""
