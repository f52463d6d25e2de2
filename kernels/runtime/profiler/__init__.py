"""The profiler's code inside a profiled process. kernels/profiler/ builds it, and reads what it leaves."""
