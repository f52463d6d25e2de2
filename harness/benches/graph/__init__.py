"""Graphs as workloads."""
