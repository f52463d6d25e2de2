"""Proving, without running a program, that its references balance."""
