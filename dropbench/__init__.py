"""A benchmarking harness for the cost of reference counting."""
