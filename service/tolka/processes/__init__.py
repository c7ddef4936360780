"""The processes of one translator. Each has its own GIL."""
