"""Files of keyed strings, as programs keep their texts."""
