"""A heading that something links to keeps its anchor, though its words change."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

_FRAGMENT = re.compile(r"""(?:\]\(|\]: *|href=["'])<?(?!\w+://)[^\s()#"']{0,400}#([^\s()<>"'{}]{1,200})""")


def linked_anchors(text: str) -> frozenset[str]:
    return frozenset(map(unquote, _FRAGMENT.findall(text)))


class Anchors:
    """Sites differ in how they make an anchor of a heading, so only letters and digits are compared."""

    def __init__(self, text: str, others: Iterable[str]) -> None:
        self._linked: defaultdict[str, list[str]] = defaultdict(list)
        for anchor in sorted(
            (linked_anchors(text) | {*others}) - {*re.findall(r"""\b(?:id|name)=["']([^"']+)""", text)}
        ):
            self._linked[_letters(anchor)].append(anchor)
        self._seen: Counter[str] = Counter()
        self._has_attributes = bool(re.search(r"\{\{[<%]|(?m:^#.*\{:? ?#[\w-]+ ?\} *$)", text))

    def kept(self, heading: str) -> str:
        """What to add to the next heading, whose Markdown this is."""
        key = _letters(re.sub(r"\]\([^()]*\)|<[^<>]*>|\{[^{}]*\}|:[a-z][\w-]+:", "", heading))
        self._seen[key] += 1
        anchors = self._linked.get(key + str(self._seen[key] - 1 or ""), [])
        if not anchors or re.search(r"\{:? ?#", heading):
            return ""
        if self._has_attributes and not heading.endswith("}"):
            return f" {{#{anchors[0]}}}"
        return "".join(f'<a id="{anchor}"></a>' for anchor in anchors)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.lower())))
