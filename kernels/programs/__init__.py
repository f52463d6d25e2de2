"""Host Python: lowering an IR program to Numba source, and loading the result."""
