"""Host Python: the heaps that a strategy must pass before it leaves the harness, and the process that tries them."""
