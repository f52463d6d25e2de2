"""Host Python: building a heap in memory, dropping it, and auditing what a strategy did."""
