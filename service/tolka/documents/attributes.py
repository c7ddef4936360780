"""What a translation changes in an HTML start tag: the attributes that are text, and the language and direction."""

import html
import re
from dataclasses import dataclass
from functools import partial

from tolka.documents.document import is_same_language
from tolka.documents.slots import Parts, Slot, joined
from tolka.languages.cldr import is_right_to_left
from tolka.pipeline.detection import AUTO

# By attribute, the elements on which the HTML standard or ARIA calls it translatable; none for all.
_TEXTS = dict.fromkeys(("title", "aria-label", "aria-description", "aria-placeholder", "aria-valuetext"), "")
_TEXTS |= {"aria-roledescription": "", "abbr": "th", "alt": "area img input", "label": "optgroup option track"}
_TEXTS |= {"placeholder": "input textarea", "value": "input", "content": "meta"}
_META = re.compile(r"(?i)description|keywords|(?:og|twitter):(?:title|description|image:alt)")
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'/>=]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+)""")


@dataclass
class Languages:
    source: str
    target: str
    page: str = ""  # What the root element states, which is often only its template's.

    def is_foreign(self, stated: str) -> bool:
        own = [code for code in (self.source, self.page) if code and code.lower() != AUTO]
        return bool(stated and own) and not any(is_same_language(stated, code) for code in own)


def values_of(tag: str) -> dict[str, str]:
    return {name.lower(): html.unescape(_bare(value)) for name, value in _ATTRIBUTE.findall(tag)} if "=" in tag else {}


def translated(name: str, tag: str, values: dict[str, str], languages: Languages | None) -> Parts:
    """The tag with a slot for each text."""
    parts: list[Parts] = []
    position, fixed = 0, _fixed(name, values, languages) if languages else {}
    for match in _ATTRIBUTE.finditer(tag) if values else ():
        attribute, raw = match[1].lower(), match[2]
        spell = partial(_quoted, raw[0] if raw[:1] in ("'", '"') else '"')
        if attribute in fixed or _is_text(name, attribute, values):
            new = spell(fixed[attribute]) if attribute in fixed else (Slot(raw, html.unescape(_bare(raw)), spell),)
            parts += [tag[position : match.start(2)], new]
            position = match.end()
    end = len(tag.rstrip("/>"))
    added = ' dir="rtl"' * (fixed.get("dir") == "rtl" and "dir" not in values)
    return joined([*parts, tag[position:end], added, tag[max(end, position) :]]) if parts or added else tag


def _fixed(name: str, values: dict[str, str], languages: Languages) -> dict[str, str]:
    fixed = {key: languages.target for key in ("lang", "xml:lang") if values.get(key)}
    if name == "html" or (values.get("dir", "").lower() in ("ltr", "rtl") and (fixed or name == "body")):
        direction = "rtl" if is_right_to_left(languages.target) else "ltr"
        fixed |= {"dir": direction} if values.get("dir", "").lower() not in ("auto", direction) else {}
    return fixed


def _is_text(name: str, attribute: str, values: dict[str, str]) -> bool:
    if attribute not in _TEXTS or (_TEXTS[attribute] and name not in _TEXTS[attribute].split()):
        return False
    if attribute == "value":
        return values.get("type", "").lower() in ("button", "reset", "submit")
    return attribute != "content" or bool(_META.fullmatch(values.get("name") or values.get("property", "")))


def _bare(value: str) -> str:
    return value[1:-1] if value[:1] in ("'", '"') else value


def _quoted(quote: str, text: str) -> str:
    return quote + html.escape(text, False).replace(quote, html.escape(quote)) + quote
