"""One sentence as the model reads it, and the model's answer as the user gets it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

import numpy as np
import regex

from tolka.engine.search import Hypothesis
from tolka.languages.punctuation import own_form, with_own_marks
from tolka.languages.scripts import UNSPACED
from tolka.languages.spelling import recomposed, upper
from tolka.pipeline.atoms import expanded
from tolka.pipeline.casing import recased
from tolka.pipeline.checks import Fault, FaultKind
from tolka.pipeline.masked import Mask, Masked
from tolka.pipeline.number_formats import own_formats, reformatted
from tolka.pipeline.pair import ModelPair
from tolka.pipeline.passage import Item, Kind, Tag, plain
from tolka.pipeline.patterns import STAND_IN
from tolka.pipeline.placement import Placement
from tolka_models.spec import Array
from tolka_models.tokenizer import UNKNOWN_MARK

MAX_ALIASES = 6  # A sentence with more masks has only stand-ins, which bounds its length.

_GAP = regex.compile(f" {UNKNOWN_MARK}(?= )|{UNKNOWN_MARK}")
_JOINS = regex.compile(r"[\p{Latin}\d]")  # What would make one word with a stand-in.
# What a tag may not part: a character of a script without spaces, a number, a word with its 's or n't, a mark.
_SPACED = rf"(?:(?!{UNSPACED.pattern})\w)"
_WORD = rf"{UNSPACED.pattern}\p{{M}}*|(?:{_SPACED}|(?<=\d)[.,:](?=\d))+(?:['’]\p{{L}}{{1,2}}\b)*|\S"
_PAUSE = regex.compile(r"(?!\p{Sentence_Terminal})[\p{Terminal_Punctuation}…]")
_STOPS = regex.compile(r"(?r)(?:(?![?!？！؟])[\p{Terminal_Punctuation} ])*")
_CLOSING_QUOTE = regex.compile(r"\s*[\"”“»]\s*(?=\.?$)")


class Prompt:
    """`text` has an alias or a stand-in for each mask, only marks that the model knows, and no stretch in capitals.

    A `formal` one is easier on the model: it has only stand-ins, begins with a capital and ends with a full stop.
    A `framed` one quotes the sentence, and its answer must begin with `opening`.
    """

    def __init__(self, sentence: Masked, pair: ModelPair, formal: bool = False, framed: bool = False) -> None:
        self._sentence, self._tokenizer = sentence, pair.tokenizer
        source, self._target = pair.languages
        self._case = recased(sentence.text, pair.tokenizer, source)
        self._masks: defaultdict[str, list[int]] = defaultdict(list)  # Their positions, by what the model reads.
        self._spaced: set[tuple[int, int]] = set()  # A mask's position and side, where the source had no space.
        self._parts = list(self._case.text)  # What the model reads for each character.
        if not self._case.text.isascii():
            self._parts = [pair.alphabet.reading(part) or part for part in self._parts]
        self._unmask(natural=not formal and len(sentence.masks) <= MAX_ALIASES)
        self._added_stop = formal and self._parts[-1][-1].isalnum()
        if formal and pair.alphabet.reading((capital := upper(self._parts[0][0], source))[0]):
            self._parts[0] = capital + self._parts[0][1:]
        self._parts[-1] += own_form(".", source) * self._added_stop
        self.plain = "".join(self._parts)  # Without its frame.
        self._formats = own_formats(self.plain, pair.languages)
        self.opening = ""
        if framed and (invention := pair.description.invention):
            self.opening = invention.openings[self._target]
            self._parts[0] = f'{invention.frame} "{self._parts[0]}'
            self._parts[-1] += '"'
        self.text = "".join(self._parts) if framed else self.plain
        named = sorted((alias for alias in self._masks if not STAND_IN.fullmatch(alias.upper())), key=len)
        patterns = [rf"(?<!{_JOINS.pattern})(?i:{regex.escape(alias)})(?!\d)" for alias in named[::-1]]
        self._aliases = regex.compile("|".join([*patterns, STAND_IN.pattern])) if named else STAND_IN

    def _unmask(self, natural: bool) -> None:
        text, masks, numbers = self._sentence.text, self._sentence.masks, count(1)
        amounts = (str(amount) for amount in range(12, 20) if str(amount) not in text)
        for at, mask in masks.items():
            is_taken = mask.alias.isdecimal() and mask.alias in regex.findall(r"\d+", text)
            alias = next(amounts, "") if mask.is_amount or is_taken else mask.alias
            alias = (natural and alias) or f"X{next(numbers)}"
            self._masks[alias.lower()].append(at)
            for side in (-1, 1):
                neighbour = text[max(at + side, 0) : at + side + 1]
                is_ending = side == 1 and alias.isdecimal() and neighbour.isalpha()  # As of 1st or 12px.
                if (_JOINS.match(neighbour) and not is_ending) or (side == 1 and at + 1 in masks):
                    self._spaced.add((at, side))
            self._parts[at] = " " * ((at, -1) in self._spaced) + alias + " " * ((at, 1) in self._spaced)

    def as_answer(self, translation: str) -> str | None:
        """For training: what the model should write for a `translation` to come back. None if that lacks a mask."""
        for at, mask in self._sentence.masks.items():
            kept = plain(mask.items)
            if kept not in translation:
                return None
            translation = translation.replace(kept, self._parts[at].strip(), 1) if kept else translation
        return translation

    def unframed(self, answer: str) -> str:
        return _CLOSING_QUOTE.sub("", answer) if self.opening else answer

    def with_own_numbers(self, text: str) -> str:
        return reformatted(text, self._formats, self._target)

    @property
    def needs_alignment(self) -> bool:
        return bool(self._sentence.tags or self._case.ranges)

    def faults(self, answer: str) -> Iterator[Fault]:
        """Masks that `answer` lacks, and stand-ins that it has too often."""
        written = [*map(_key, self._aliases.findall(answer))]
        found, masks = Counter(written), self._sentence.masks
        for alias, positions in self._masks.items():
            for at in positions[found.pop(alias, 0) :]:
                if not masks[at].optional:
                    yield Fault(FaultKind.SPAN, plain([*expanded(masks[at].items)]))
        stand_ins = [*map(_key, STAND_IN.findall(answer))]
        ordered = [at for alias in written for at in self._masks.get(alias, ()) if masks[at].in_order]
        if found or len(stand_ins) > len(set(stand_ins)) or ordered != sorted(ordered):
            yield Fault(FaultKind.SPAN)

    def restore(self, answer: str, hypothesis: Hypothesis) -> tuple[list[Item], list[Fault]]:
        """The items for `answer`, the text of `hypothesis`. Masks that it lacks go at the end."""
        unused = {alias: positions[::-1] for alias, positions in self._masks.items()}
        words, tags, capitals, faults = [(0, len(answer))], [], set(), []
        if self.needs_alignment and answer:
            words = [
                match.span() for match in regex.finditer(rf"(?:{self._aliases.pattern}){_SPACED}*|{_WORD}", answer)
            ]
            marks = {index for index, (start, _) in enumerate(words) if not answer[start].isalnum()}
            placement = Placement(self._shares(answer, words, hypothesis), marks)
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
            return upper(text, self._target) if capitals or self._case.whole else text

        def spelled(text: str) -> str:
            return cased(with_own_marks(recomposed(self.with_own_numbers(_GAP.sub("", text))), self._target))

        position = 0
        for match in self._aliases.finditer(text):
            before = text[position : match.start()]
            if not unused.get(_key(match[0])):  # A stand-in that stands for nothing is left out.
                yield spelled(before if STAND_IN.fullmatch(match[0]) else before + match[0])
                position = match.end()
                continue
            at = unused[_key(match[0])].pop()
            mask = self._sentence.masks[at]
            yield spelled(before.removesuffix(" ") if (at, -1) in self._spaced else before)
            yield from [cased(_like(match[0], mask))] if mask.takes_case else mask.items
            position = match.end() + ((at, 1) in self._spaced and text[match.end() : match.end() + 1] == " ")
        yield spelled(text[position:])

    def _mend_ending(self, items: list[Item]) -> None:
        """Take off the full stop that a formal prompt added, and give a clause back its comma or ellipsis."""
        last = self._sentence.text[-1]
        index = next((index for index in range(len(items))[::-1] if items[index] and not _closes(items[index])), None)
        pause = own_form(last, self._target) if _PAUSE.match(last) else ""
        if index is not None and isinstance(text := items[index], str) and (self._added_stop or pause):
            items[index] = text if pause and text.endswith(pause) else _STOPS.sub("", text, 1) + pause


def _key(alias: str) -> str:
    return "x" + alias[1:] if STAND_IN.fullmatch(alias) else alias.lower()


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
