"""Partial vector quantization of the output table, in NumPy."""
