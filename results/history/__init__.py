"""Histories: their nights, and the changes between them."""
