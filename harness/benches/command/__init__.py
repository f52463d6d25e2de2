"""Whole commands as workloads."""
