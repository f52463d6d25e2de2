"""From the IR to Python source for Numba, which the kernels' own build turns into object code."""
