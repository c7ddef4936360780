"""One sentence as the model reads it, and the model's answer as the user gets it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

import numpy as np
import regex

from tolka.engine.search import Hypothesis
from tolka.languages.scripts import UNSPACED
from tolka.pipeline.casing import recased
from tolka.pipeline.checks import Fault, FaultKind
from tolka.pipeline.masked import Mask, Masked
from tolka.pipeline.passage import Item, Kind, Tag, plain
from tolka.pipeline.placement import Placement
from tolka.pipeline.protect import STAND_IN
from tolka_models.spec import Array
from tolka_models.tokenizer import UNKNOWN_MARK, Tokenizer

MAX_ALIASES = 6  # A sentence with more masks has only stand-ins, which bounds its length.

_GAP = regex.compile(f" {UNKNOWN_MARK}(?= )|{UNKNOWN_MARK}")


class Prompt:
    """`text` has an alias or a stand-in for each mask, and no stretch in capitals.

    A `formal` one is easier on the model: it has only stand-ins, begins with a capital and ends with a full stop.
    """

    def __init__(self, sentence: Masked, tokenizer: Tokenizer, formal: bool = False) -> None:
        self._sentence, self._tokenizer = sentence, tokenizer
        self._case = recased(sentence.text, tokenizer)
        self._masks: defaultdict[str, list[int]] = defaultdict(list)  # Their positions, by what the model reads.
        self._spaced: set[tuple[int, int]] = set()  # A mask's position and side, where the source had no space.
        self._parts = list(self._case.text)  # What the model reads for each character.
        numbers, natural = count(1), not formal and len(sentence.masks) <= MAX_ALIASES
        amounts = (str(amount) for amount in range(12, 20) if str(amount) not in sentence.text)
        for at, mask in sentence.masks.items():
            alias = next(amounts, "") if mask.is_amount else mask.alias
            alias = (natural and alias) or f"X{next(numbers)}"
            self._masks[alias.lower()].append(at)
            spaces = {}
            for side in (-1, 1):
                neighbour = sentence.text[max(at + side, 0) : at + side + 1]
                spaces[side] = " " * (neighbour.isalnum() or (side == 1 and at + 1 in sentence.masks))
                if spaces[side] and not UNSPACED.match(neighbour):
                    self._spaced.add((at, side))
            self._parts[at] = spaces[-1] + alias + spaces[1]
        self._added_stop = formal and self._parts[-1][-1].isalnum()
        if formal and tokenizer.unknown() not in tokenizer.encode(capital := self._parts[0][0].upper()):
            self._parts[0] = capital + self._parts[0][1:]
        self.text = "".join(self._parts) + "." * self._added_stop
        named = sorted((alias for alias in self._masks if not STAND_IN.fullmatch(alias.upper())), key=len)
        patterns = [rf"(?<![^\W_])(?i:{regex.escape(alias)})(?!\d)" for alias in named[::-1]]
        self._aliases = regex.compile("|".join([*patterns, STAND_IN.pattern])) if named else STAND_IN

    @property
    def needs_alignment(self) -> bool:
        return bool(self._sentence.tags or self._case.ranges)

    def faults(self, answer: str) -> Iterator[Fault]:
        """Masks that `answer` lacks, and stand-ins that it has too often."""
        found = Counter(alias.lower() for alias in self._aliases.findall(answer))
        for alias, positions in self._masks.items():
            for at in positions[found.pop(alias, 0) :]:
                if not self._sentence.masks[at].optional:
                    yield Fault(FaultKind.SPAN, plain(self._sentence.masks[at].items))
        stand_ins = STAND_IN.findall(answer)
        if found or len(stand_ins) > len(set(stand_ins)):
            yield Fault(FaultKind.SPAN)

    def restore(self, answer: str, hypothesis: Hypothesis) -> tuple[list[Item], list[Fault]]:
        """The items for `answer`, the text of `hypothesis`. Masks that it lacks go at the end."""
        unused = {alias: positions[::-1] for alias, positions in self._masks.items()}
        words, tags, capitals, faults = [(0, len(answer))], [], set(), []
        if self.needs_alignment and answer:
            words = [match.span() for match in regex.finditer(rf"(?:{self._aliases.pattern})\w*|\w+|\S", answer)]
            placement = Placement(self._shares(answer, words, hypothesis))
            tags = placement.place(self._sentence)
            capitals = {word for span in self._case.ranges for word in placement.words(*span)}
            faults = [Fault(FaultKind.TAG)] * bool(placement.emptied)
        elif self.needs_alignment:
            tags = [(0, placed.tag) for placed in self._sentence.tags]

        items: list[Item] = []
        for piece in _pieces(answer, words, tags, capitals):
            items += [piece] if isinstance(piece, Tag) else self._unmasked(*piece, unused)
        self._mend_ending(items)
        for at in sorted(at for positions in unused.values() for at in positions):
            if not self._sentence.masks[at].optional:
                items += [" ", *self._sentence.masks[at].items]
        return _stripped(items), faults

    def _shares(self, answer: str, words: Sequence[tuple[int, int]], hypothesis: Hypothesis) -> Array:
        """[words, the sentence's characters + 1], as Placement takes it."""
        assert hypothesis.alignment is not None
        offsets = self._tokenizer.offsets(self.text)
        spread = np.zeros((len(offsets), len(self.text)), np.float32)  # Each source token, over its characters.
        visible = np.array([not character.isspace() for character in self.text])
        for token, (start, end) in enumerate(offsets):
            start = start if visible[start:end].any() else min(end, len(self.text) - 1)  # A lone ▁ is of the next word.
            end = max(end, start + 1)
            spread[token, start:end] = visible[start:end] / max(visible[start:end].sum(), 1)
        attention = hypothesis.alignment[:, -1 - len(offsets) : -1] + 1e-9  # Without the prefix and the end token.
        by_token = np.cumsum(attention @ spread, 1)[:, np.cumsum([len(part) for part in self._parts]) - 1]

        # The k-th visible character of the answer is the k-th of its tokens.
        lengths = self._tokenizer.visible_lengths(hypothesis.tokens)
        tokens = np.repeat(np.arange(len(lengths)), lengths)
        sizes = [len("".join(answer[start:end].split())) for start, end in words]
        by_word = np.add.reduceat(by_token[tokens.take(range(sum(sizes)), mode="clip")], np.cumsum([0, *sizes[:-1]]))
        return np.pad(by_word / by_word[:, -1:], [(0, 0), (1, 0)])

    def _unmasked(self, text: str, capitals: bool, unused: dict[str, list[int]]) -> Iterator[Item]:
        def cased(text: str) -> str:
            text = _GAP.sub("", text)
            return text.upper() if capitals or self._case.whole else text

        position = 0
        for match in self._aliases.finditer(text):
            before = text[position : match.start()]
            if not unused.get(match[0].lower()):  # A stand-in that stands for nothing is left out.
                yield cased(before if STAND_IN.fullmatch(match[0]) else before + match[0])
                position = match.end()
                continue
            at = unused[match[0].lower()].pop()
            mask = self._sentence.masks[at]
            yield cased(before.removesuffix(" ") if (at, -1) in self._spaced else before)
            yield from [cased(_like(match[0], mask))] if mask.is_term else mask.items
            position = match.end() + ((at, 1) in self._spaced and text[match.end() : match.end() + 1] == " ")
        yield cased(text[position:])

    def _mend_ending(self, items: list[Item]) -> None:
        """Take off the full stop that a formal prompt added, and give a clause back its comma or ellipsis."""
        last = self._sentence.text[-1]
        index = next((index for index in range(len(items))[::-1] if items[index] and not _closes(items[index])), None)
        if index is not None and isinstance(text := items[index], str) and (self._added_stop or last in ",;:…"):
            items[index] = text if text.endswith(last) else text.rstrip(".,;: ") + last * (last in ",;:…")


def _stripped(items: list[Item]) -> list[Item]:
    """Without the spaces at either end that leaving something out can expose."""
    for order, strip in ((1, str.lstrip), (-1, str.rstrip)):
        for index in range(len(items))[::order]:
            if isinstance(item := items[index], str):
                items[index] = strip(item)
            if items[index]:
                break
    return [item for item in items if item]


def _closes(item: Item) -> bool:
    return isinstance(item, Tag) and item.kind in (Kind.CLOSE, Kind.MARK)


def _like(written: str, mask: Mask) -> str:
    """A term, with a capital if the model began its sentence with one."""
    term = plain(mask.items)
    return term[0].upper() + term[1:] if term.islower() and written == term.capitalize() else term


def _pieces(
    answer: str, words: Sequence[tuple[int, int]], tags: Sequence[tuple[int, Tag]], capitals: set[int]
) -> Iterator[Tag | tuple[str, bool]]:
    """Tags, and the stretches of text between them, each with whether it goes into capitals."""
    before: defaultdict[int, list[Tag]] = defaultdict(list)
    for boundary, tag in tags:
        before[boundary].append(tag)
    cuts = sorted({0, len(words), *before, *capitals, *(word + 1 for word in capitals)})
    for cut, following in pairwise([*cuts, len(words)]):
        # The space between two words goes outside the tags of both.
        opening = next((index for index, tag in enumerate(before[cut]) if tag.kind is Kind.OPEN), len(before[cut]))
        yield from before[cut][:opening]
        yield answer[words[cut - 1][1] : words[cut][0]] if 0 < cut < len(words) else "", False
        yield from before[cut][opening:]
        if following > cut:
            yield answer[words[cut][0] : words[following - 1][1]], cut in capitals
