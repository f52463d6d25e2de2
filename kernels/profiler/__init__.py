"""The profiler's host side. What runs inside the profiled process is in kernels/runtime/profiler/."""
