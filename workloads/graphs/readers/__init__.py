"""Graphs from users' own heaps."""
