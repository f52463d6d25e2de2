"""Deciding what to measure: suites, plans and the host."""
