"""IR programs as workloads."""
