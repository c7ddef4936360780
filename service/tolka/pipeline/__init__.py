"""Passage → translation: detect, route, protect, segment, decode, check, repair, place tags."""
