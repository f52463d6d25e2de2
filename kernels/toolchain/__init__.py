"""From kernel sources to running code.

Numba translates each source to LLVM once. A build links several sources, which is how a strategy
meets an allocator and probes, and emits an object file. Both steps are cached, and run in a process
of their own, on a snapshot of the sources. Workers load the object files, and so never import Numba.
"""
