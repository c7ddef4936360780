"""Numba kernels for the search and the cut graph. The cut graph's release the GIL, and treat each row on its own."""
