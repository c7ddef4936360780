"""Numba kernels for the cut graph. They release the GIL, and treat each row on its own."""
