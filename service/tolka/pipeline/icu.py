"""ICU messages: each branch of a plural or a select is translated with the words around it, as a whole sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import regex

from tolka.languages.plurals import CATEGORIES, plural_examples, plural_rule
from tolka.pipeline.atoms import Atoms, Spelled, spelled
from tolka.pipeline.inline import Result
from tolka.pipeline.passage import Item, Kind, Passage, Tag

MAX_DEPTH = 4
MAX_GROWTH = 24  # A message whose branches would make it so many times as long is kept as it is.

HEAD = regex.compile(r"\{\s*([\w.]+)\s*,\s*(plural|selectordinal|select)\s*,(?:\s*offset:\s*\d+)?")
_SELECTOR = regex.compile(r"(\s*)(=?[\w.-]+)(\s*\{)")
_TAIL = regex.compile(r"\s*\}")
_SYNTAX = regex.compile(r"'[{}][^']*'|[{}]")
# The plain words of the same sentence before a choice, and after it.
_PLAIN = r"(?:[^{}#\[\]<>*~\\\n\x02-\x05\x1c\ufffc\p{Sentence_Terminal}]|\{[^{}]{1,80}\})"
_BEFORE = regex.compile(rf"(?r)(?=\S){_PLAIN}{{0,200}}")
_AFTER = regex.compile(rf"{_PLAIN}{{0,200}}\p{{Sentence_Terminal}}*")


@dataclass
class Choice:
    head: regex.Match[str]
    branches: dict[str, tuple[regex.Match[str], Message]] = field(default_factory=dict)  # By selector.
    tail: str = ""


Message = list["Choice | tuple[int, int]"]  # Ranges of text, with a choice between each two.


@dataclass(frozen=True, slots=True)
class Opening(Spelled):
    """Of a choice. Says whether its branches took in the words before it, and those after it."""

    took: tuple[bool, bool]


def by_branch(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    try:
        message, end = _message(atoms.text, 0, 0)
    except ValueError:
        return None
    items = list(zip(range(MAX_GROWTH * len(atoms.text)), _Writer(atoms, languages).items(message), strict=False))
    if end < len(atoms.text) or len(message) == 1 or len(items) == MAX_GROWTH * len(atoms.text):
        return None
    return [item for _, item in items], _factored


def _message(text: str, start: int, depth: int) -> tuple[Message, int]:
    """Up to the brace that ends it."""
    message: Message = []
    position, braces = start, 0
    while (match := _SYNTAX.search(text, position)) and (braces or match[0] != "}"):
        position = match.end()
        if match[0] == "{" and not braces and (head := HEAD.match(text, match.start())):
            choice, position = _choice(head, depth + 1)
            message += [(start, head.start()), choice]
            start = position
        else:
            braces += {"{": 1, "}": -1}.get(match[0], 0)
    end = match.start() if match else len(text)
    return [*message, (start, end)], end


def _choice(head: regex.Match[str], depth: int) -> tuple[Choice, int]:
    choice, text, position = Choice(head), head.string, head.end()
    while depth <= MAX_DEPTH and (selector := _SELECTOR.match(text, position)):
        message, end = _message(text, selector.end(), depth)
        choice.branches[selector[2]], position = (selector, message), end + 1
    if not choice.branches or position > len(text) or not (tail := _TAIL.match(text, position)):
        raise ValueError("not an ICU message")
    choice.tail = tail[0]
    return choice, tail.end()


class _Writer:
    def __init__(self, atoms: Atoms, languages: tuple[str, str]) -> None:
        self._atoms, self._languages = atoms, languages

    def items(self, message: Message, counts: dict[str, int] | None = None) -> Iterator[Item]:
        """`counts` has a number for each argument that an outer plural chose by, and for #."""
        counts, ranges = counts or {}, [list(each) for each in message if isinstance(each, tuple)]
        choices = [each for each in message if isinstance(each, Choice)]
        for index, choice in enumerate(choices):
            (first, start), (end, last) = ranges[index : index + 2]
            before = match.start() if (match := _BEFORE.match(self._atoms.text, first, start)) else start
            after = match.end() if (match := _AFTER.match(self._atoms.text, end, last)) else end
            ranges[index + 1][0] = after = end if after == last and index + 1 < len(choices) else after
            yield from self._text(first, before, counts)
            yield Tag(Kind.BREAK, Opening([choice.head[0]], (before < start, after > end)))
            for selector, branch, count in self._branches(choice):
                own = counts if count is None else counts | {"#": count, choice.head[1]: count}
                yield spelled(Kind.BREAK, selector, name="branch")
                yield from self._text(before, start, own)
                yield from self.items(branch, own)
                yield from self._text(end, after, own)
                yield spelled(Kind.BREAK, "}", name="end of branch")
            yield spelled(Kind.BREAK, choice.tail, name="end of choice")
        yield from self._text(ranges[-1][0], ranges[-1][1], counts)

    def _branches(self, choice: Choice) -> Iterator[tuple[str, Message, int | None]]:
        """A plural has the target's categories, each from the branch that the source would use for the same number."""
        kind, branches = choice.head[2], choice.branches
        by_category = kind != "select" and "other" in branches
        for name, (selector, message) in branches.items():
            if not by_category or name not in CATEGORIES:
                yield selector[0], message, int(name[1:]) if kind != "select" and name[1:].isdecimal() else None
        ordinal = kind == "selectordinal"
        for category, count in plural_examples(self._languages[1], ordinal).items() if by_category else ():
            if category == "one" and "=1" in branches and self._fits(category, [], ordinal) and "one" not in branches:
                continue
            selector, message = branches.get(plural_rule(self._languages[0], ordinal)(count), branches["other"])
            if category == "other" or not self._fits(category, message, ordinal):
                selector, message = branches["other"]
            yield selector[1] + category + selector[3], message, count

    def _fits(self, category: str, message: Message, ordinal: bool) -> bool:
        """Russian's `one` is also for 21, so "a file" will not do for it."""
        rule, ranges = plural_rule(self._languages[1], ordinal), [each for each in message if isinstance(each, tuple)]
        has_number = any(regex.search("[#{\ufffc]", self._atoms.text[start:end]) for start, end in ranges)
        return has_number or all(rule(count) != category for count in (21, 101))

    def _text(self, start: int, end: int, counts: dict[str, int]) -> Iterator[Item]:
        for match in regex.finditer(r"#|\{ *([\w.]+) *(?:, *number *)?\}", self._atoms.text, pos=start, endpos=end):
            if (count := counts.get(match[1] or "#")) is not None:
                yield from self._atoms.items[start : match.start()]
                yield spelled(Kind.WORD, match[0], reads=str(count))
                start = match.end()
        yield from self._atoms.items[start:end]


def _factored(atoms: Atoms) -> list[Item]:
    """Words that were taken into a choice come out again, if all its branches have them alike."""
    stack: list[tuple[Tag | None, list[list[Item]]]] = [(None, [[]])]
    for index, item in enumerate(atoms.items):
        if item == "'" and atoms.text[index + 1 : index + 2] in ("{", "\ufffc", "\x1c") and index:
            item = "’" if atoms.text[index - 1].isalpha() else item  # In ICU, that of l'{name} would begin a quotation.
        if isinstance(item, Tag) and isinstance(item.data, Opening):
            stack.append((item, []))
        elif isinstance(item, Tag) and item.name == "branch":
            stack[-1][1].append([item])
        elif isinstance(item, Tag) and item.name == "end of choice":
            opening, branches = stack.pop()
            assert opening
            bodies = [branch[1:-1] for branch in branches]
            front = _shared(bodies) if opening.data.took[0] else 0
            back = _shared([body[front:][::-1] for body in bodies]) if opening.data.took[1] else 0
            inner = [each for own in branches for each in (own[0], *own[1 + front : len(own) - 1 - back], own[-1])]
            stack[-1][1][-1] += [*bodies[0][:front], opening, *inner, item, *bodies[0][len(bodies[0]) - back :]]
        else:
            stack[-1][1][-1].append(item)
    return stack[0][1][0]


def _shared(bodies: Sequence[Sequence[Item]]) -> int:
    """The length of the whole words, or the stop, that all begin with."""
    alike = takewhile(lambda each: isinstance(each[0], str) and len(set(each)) == 1, zip(*bodies, strict=False))
    text = "".join(str(each[0]) for each in alike)
    ends = (match.end() for match in regex.finditer(r"[ \p{Terminal_Punctuation}]", text))
    return max((end for end in ends if text.count("{", 0, end) == text.count("}", 0, end)), default=0)
