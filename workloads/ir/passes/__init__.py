"""Compiler passes that avoid reference-counting work. `registry` names them, and `analysis` serves them."""
