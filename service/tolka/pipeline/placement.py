"""Put a sentence's tags on the words of its translation."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tolka.pipeline.masked import Masked
from tolka.pipeline.passage import Kind, Tag
from tolka_models.spec import Array


@dataclass
class Node:
    """A pair of tags over the source's characters start to end, or one tag alone."""

    start: int
    end: int
    opener: Tag
    closer: Tag | None = None
    has_letters: bool = False
    children: list[Node] = field(default_factory=list)


class Placement:
    """`shares[w, c]` is the share of target word w's attention that falls before source character c.

    A pair goes around the run of words that most belongs to what it held. Pairs may change places, but stay inside
    their parents and never overlap. A tag whose partner is in another sentence keeps its place in the order.
    """

    def __init__(self, shares: Array, marks: Collection[int]) -> None:
        """`marks` are the words that are only punctuation."""
        self._shares, self._marks = shares, marks
        self.emptied = 0  # Pairs that found no word.

    def place(self, sentence: Masked) -> list[tuple[int, Tag]]:
        """The tags in their new order, each with the number of words before it."""
        whole, stack = sentence.pairs(), [list[Node]()]
        for placed in sentence.tags:
            if placed.pair in whole and placed.tag.kind is Kind.CLOSE:
                stack.pop()
                stack[-1][-1].closer = placed.tag
            else:
                stack[-1].append(node := Node(placed.at, placed.at, placed.tag))
                if placed.pair in whole:
                    held = sentence.text[placed.at : placed.at + placed.reach].rstrip()
                    node.end, node.has_letters = node.end + len(held), any(map(str.isalnum, held))
                    stack.append(node.children)
        return list(self._arrange(stack[0], 0, len(self._shares)))

    def words(self, start: int, end: int) -> set[int]:
        """All the words that render the source's characters start to end, and at least one."""
        shares = self._shares[:, end] - self._shares[:, start]
        return {int(shares.argmax()), *np.flatnonzero(shares > 0.5).tolist()}

    def _run(self, start: int, end: int, free: Sequence[int]) -> tuple[float, int, int]:
        """The score, first word and end of the best run of `free` words for the source's characters start to end."""
        gains = (self._shares[:, end] - self._shares[:, start] - 0.5).tolist()
        best, total, first, last = (-np.inf, 0, 0), 0.0, 0, -2
        for word in free:
            if total <= 0 or word != last + 1:
                total, first = 0.0, word
            total, last = total + gains[word], word
            best = max(best, (total, first, word + 1))
        return best

    def _arrange(self, nodes: Sequence[Node], low: int, high: int) -> Iterator[tuple[int, Tag]]:
        movable: list[Node] = []
        for node in nodes:
            if node.closer or node.opener.kind is Kind.MARK:
                movable.append(node)
            else:
                boundary = self._boundary(node.start, list(range(low, high + 1)))
                yield from self._siblings(movable, low, boundary)
                yield boundary, node.opener
                low, movable = boundary, []
        yield from self._siblings(movable, low, high)

    def _siblings(self, nodes: Sequence[Node], low: int, high: int) -> Iterator[tuple[int, Tag]]:
        free, boundaries, runs = list(range(low, high)), list(range(low, high + 1)), dict[int, tuple[int, int]]()
        wide = [index for index, node in enumerate(nodes) if node.end > node.start]
        for index in sorted(wide, key=lambda index: -self._run(nodes[index].start, nodes[index].end, free)[0]):
            if not free:
                self.emptied += 1
                continue
            others = [other for other in wide if other != index and other not in runs]
            first, end = self._share(nodes[index], free, len(others), is_last=all(other < index for other in others))
            runs[index] = first, end
            free = [word for word in free if not first <= word < end]
            boundaries = [boundary for boundary in boundaries if not first < boundary < end]
        for index in set(range(len(nodes))) - runs.keys():
            boundary = self._boundary(nodes[index].start, boundaries)
            runs[index] = boundary, boundary
        for index in sorted(runs, key=lambda index: (runs[index], index)):
            node, (first, end) = nodes[index], runs[index]
            yield first, node.opener
            if node.closer:
                yield from self._arrange(node.children, first, end)
                yield end, node.closer

    def _share(self, node: Node, free: list[int], others: int, is_last: bool) -> tuple[int, int]:
        """Its best run that has more than punctuation, and that leaves a word for each of the `others`."""
        words = [word for word in free if word not in self._marks]
        _, first, end = self._run(node.start, node.end, free)
        if node.has_letters and words and not any(first <= word < end for word in words):
            _, first, end = self._run(node.start, node.end, words)
        own = [word for word in words if first <= word < end]
        if (surplus := min(others - len(words) + len(own), len(own) - 1)) <= 0:
            return first, end
        return (own[surplus], end) if is_last else (first, own[-surplus])

    def _boundary(self, character: int, allowed: list[int]) -> int:
        """The one that best parts the words that come from before `character` from those that come after."""
        gains = np.concatenate([[0], np.cumsum(self._shares[:, character] - 0.5)])
        return allowed[int(gains[allowed].argmax())]
