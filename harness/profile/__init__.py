"""`dropbench profile`: running a command under the profiler, and summing up what that found."""
