"""File formats. Each module turns a file into passages for the text layer, and their translations into a file."""
