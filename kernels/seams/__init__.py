"""The parts of a build, other than the allocator, that are exchanged at link time."""
