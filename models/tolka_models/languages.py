"""English names of language codes."""

NAMES = {"de": "German", "en": "English", "fr": "French", "ro": "Romanian"}


def language_name(code: str) -> str:
    return NAMES.get(code, code)
