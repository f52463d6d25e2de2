"""What is timed: the heap layout, allocators, strategies and the compiler."""
