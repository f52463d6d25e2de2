"""The report that compares strategies with a baseline."""
