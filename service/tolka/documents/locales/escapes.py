"""The backslash escapes of Android's, Apple's and Java's strings."""

import re

_CONTROLS = {"n": "\n", "t": "\t", "r": "\r"}
_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | {ord(own): f"\\{name}" for name, own in _CONTROLS.items()}


def unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else _CONTROLS.get(match[2], match[2])

    text = re.sub(r"(?s)\\(?:[uU]([0-9a-fA-F]{4})|(.))", character, text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def escaped(text: str, special: str = "", only_ascii: bool = False) -> str:
    text = text.translate(_ESCAPES | {ord(character): "\\" + character for character in "\\" + special})
    return re.sub(r"[^\0-\x7f]+", _units, text) if only_ascii else text


def _units(match: re.Match[str]) -> str:
    return "\\u" + match[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
