"""Host Python: the installed Lean, and getting code into and out of it."""
