"""A passage as one string, in which each thing that must not be translated is a single character."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from tolka.pipeline.passage import Item, Kind, Tag

WORD_MASK = "\ufffc"  # Stands for a word of the sentence.
DECORATION_MASK = "\ufffd"  # Likewise, but left out at a sentence's edges: an emoji, a bullet.
BREAK_MASK = "\x1c"  # No sentence crosses it.


@dataclass(frozen=True, slots=True)
class Mask:
    """What comes back in place of one character. The model reads `alias` there, or else a stand-in such as X1."""

    items: tuple[Item, ...] = ()  # When empty, whatever it is laid over.
    alias: str = ""
    optional: bool = False  # The model may translate the alias.
    term: str = ""  # As the source has it, if `items` are its translation.
    takes_case: bool = False  # A term that goes into capitals with its sentence.
    is_amount: bool = False  # Its alias is a number, so that the model counts with it.
    in_order: bool = False  # It may not change places with another that is.
    character: str = WORD_MASK


Span = tuple[int, int, Mask]


@dataclass(frozen=True, slots=True)
class Placed:
    """A tag before the character at `at`. The two tags of a pair share `pair`, and the other lies at `at + reach`."""

    at: int
    tag: Tag
    pair: int | None = None
    reach: int = 0


@dataclass(frozen=True, slots=True)
class Masked:
    text: str
    masks: dict[int, Mask] = field(default_factory=dict)  # By position, in order.
    tags: Sequence[Placed] = ()

    @classmethod
    def of(cls, items: Iterable[Item]) -> Masked:
        parts, length, masks, tags = [], 0, {}, []
        for item in items:
            if isinstance(item, Tag) and item.kind not in (Kind.WORD, Kind.BREAK):
                tags.append(Placed(length, item))
                continue
            if isinstance(item, Tag):
                masks[length] = Mask((item,), item.reads, character=WORD_MASK if item.kind is Kind.WORD else BREAK_MASK)
                item = masks[length].character
            parts.append(item)
            length += len(item)
        return cls("".join(parts), masks, _paired(tags))

    def items(self, as_written: bool = False) -> list[Item]:
        """The untranslated text, with everything back in its place. Terms are translated, unless it is `as_written`."""
        if not self.masks and not self.tags:
            return [self.text] if self.text else []
        inserts: list[tuple[int, int, Sequence[Item]]] = [(placed.at, 0, [placed.tag]) for placed in self.tags]
        inserts += [(at, 1, [mask.term] if as_written and mask.term else mask.items) for at, mask in self.masks.items()]
        items: list[Item] = []
        position = 0
        for at, width, inserted in sorted(inserts, key=lambda insert: insert[:2]):
            items += [self.text[position:at], *inserted]
            position = at + width
        return [item for item in (*items, self.text[position:]) if item]

    def with_masks(self, spans: Sequence[Span]) -> Masked:
        """With each of the ordered `spans` as one character. A pair of tags inside a kept span goes with it."""
        if not spans:
            return self
        parts = self._parts([span[:2] for span in spans], edges=True)
        masks: dict[int, Mask] = {}
        text, tags, length = [], [], 0
        for index, part in enumerate(parts):
            if index % 2 == 0:
                masks |= {length + at: mask for at, mask in part.masks.items()}
                tags += [Placed(length + placed.at, placed.tag) for placed in part.tags]
            else:
                mask, whole = spans[index // 2][2], part.pairs()
                inside: list[Placed] = []
                outside: list[Placed] = []
                for placed in part.tags:
                    goes_along = not mask.items and (placed.pair in whole or placed.tag.kind is Kind.MARK)
                    (inside if goes_along else outside).append(placed)
                # The others keep their order, so tags that open before any closes go in front.
                front = next((i for i, placed in enumerate(outside) if placed.tag.kind is not Kind.OPEN), len(outside))
                tags += [Placed(length + (i >= front), placed.tag) for i, placed in enumerate(outside)]
                items = mask.items or tuple(replace(part, tags=inside).items())
                masks[length] = replace(mask, items=items, optional=mask.optional and not inside)
                part = Masked(mask.character)
            text.append(part.text)
            length += len(part.text)
        return Masked("".join(text), masks, _paired(tags))

    def cut(self, ranges: Sequence[tuple[int, int]]) -> list[Masked]:
        """The text before the first range, that range, the text up to the next, and so on."""
        return list(self._parts(ranges, edges=False))

    def _parts(self, ranges: Sequence[tuple[int, int]], edges: bool) -> Iterator[Masked]:
        """A tag on a range's edge is inside it if its partner is; with `edges`, also if that is on the other edge."""
        bounds = [0, *(bound for each in ranges for bound in each), len(self.text)]
        tags, masks = list(self.tags)[::-1], list(self.masks.items())[::-1]
        for index, (start, end) in enumerate(pairwise(bounds)):
            own_tags, own_masks = [], {}
            while masks and masks[-1][0] < end:
                at, mask = masks.pop()
                own_masks[at - start] = mask
            while tags and tags[-1].at < end:
                own_tags.append(tags.pop())
            on_edge = _count_while(tags, end)
            if index + 2 == len(bounds):
                taken = len(tags)
            elif index % 2:  # A range: up to the last tag that closes one of its own.
                opened = {placed.pair for placed in own_tags} - {None}
                taken = max((count for count in range(1, on_edge + 1) if tags[-count].pair in opened), default=0)
            else:  # A gap: up to the first tag that the next range closes.
                room = bounds[index + 2] - end + edges
                taken = next((count for count in range(on_edge) if 0 < tags[-1 - count].reach < room), on_edge)
            own_tags += [tags.pop() for _ in range(taken)]
            own = [replace(each, at=each.at - start) for each in own_tags]
            yield Masked(self.text[start:end], own_masks, own) if own or end > start else _EMPTY

    def pairs(self) -> set[int]:
        """The pairs that have both their tags here."""
        opened, closed = ({p.pair for p in self.tags if p.tag.kind is kind} for kind in (Kind.OPEN, Kind.CLOSE))
        return {pair for pair in opened & closed if pair is not None}


_EMPTY = Masked("")  # Most gaps are.


def _count_while(reversed_tags: Sequence[Placed], at: int) -> int:
    count = 0
    while count < len(reversed_tags) and reversed_tags[-1 - count].at == at:
        count += 1
    return count


def _paired(tags: list[Placed]) -> list[Placed]:
    """Match the tags that nest properly. A misplaced closing tag leaves all that are open unmatched."""
    unclosed: list[int] = []
    for index, placed in enumerate(tags):
        if placed.tag.kind is Kind.OPEN:
            unclosed.append(index)
        elif placed.tag.kind is Kind.CLOSE:
            if unclosed and (opener := tags[unclosed[-1]]).tag.name == placed.tag.name:
                pair = unclosed.pop()
                tags[pair] = Placed(opener.at, opener.tag, pair, placed.at - opener.at)
                tags[index] = Placed(placed.at, placed.tag, pair, opener.at - placed.at)
            else:
                unclosed.clear()
    return tags
