"""What a text spells in its characters, as tags and plain words for the model; and the way back."""

from collections.abc import Callable, Iterable, Sequence

import regex

from tolka.pipeline import icu, inline, software, wrapping
from tolka.pipeline.atoms import Atoms, Undo, expanded
from tolka.pipeline.passage import Item, Passage, merged

Step = Callable[[Atoms, Passage, tuple[str, str]], tuple[Sequence[Item], Undo | None] | None]

# In order, each with what a text must have for it to apply. The characters from 2 to 5 are tags, as Atoms has them.
_STEPS: list[tuple[str, Step]] = [
    (r"[\xad\u200b\u2060]", inline.without_invisibles),
    (r"\\['\"]", software.unescaped),
    (r"\{[^{}]{1,80}, *(?:plural|select)", icu.by_branch),
    (r"%", software.numbered),
    (r"[%{]|:count", software.with_count),
    (r"[\[*_~<]|==|\^\^|\{\\|\\[a-z]", inline.with_markup),
    (r"[&_]\w", software.without_accelerator),
    (r"[^\s\x02\x03][\x02\x03]++\S", inline.whole_words),
    (r"\n *\S", wrapping.unwrapped),
    (r"\x05", wrapping.spaced),
]
_GATES = [(regex.compile(pattern), step) for pattern, step in _STEPS]
_ANY = regex.compile("|".join(pattern for pattern, _ in _STEPS))


class Notation:
    def __init__(self, passage: Passage, languages: tuple[str, str]) -> None:
        self._original = self.items = passage.items
        self._undos: list[Undo] = []
        if len(self.items) == 1 and isinstance(self.items[0], str) and not _ANY.search(self.items[0]):
            return
        atoms = Atoms(self.items)
        for gate, step in _GATES:
            if gate.search(atoms.text) and (result := step(atoms, passage, languages)):
                self.items, atoms = merged(result[0]), Atoms(result[0])
                self._undos += filter(None, result[1:])

    def restored(self, items: Sequence[Item]) -> Sequence[Item]:
        """For a translation of `items`. What was not translated comes back exactly as it was."""
        if self.items is self._original:
            return items
        if merged(items) == self.items:
            return self._original
        result: Iterable[Item] = items
        for undo in reversed(self._undos):
            result = undo(Atoms(result))
        return merged(expanded(result))
