"""Terms whose translation is given."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import regex

from tolka.errors import InputError
from tolka.languages.punctuation import plain_form
from tolka.languages.scripts import ATTACHED
from tolka.registry.routing import Routes
from tolka_models.languages import closest, pair_readings, standard_code

MAX_TERMS = 100_000
MAX_TERM = 200  # Characters.

# Scripts that are written without spaces have a token for each character.
_TOKEN = regex.compile(rf"\p{{Hangul}}+|[\w--{ATTACHED.pattern}--ʼ]+|\S\p{{M}}*", regex.V1)


def comparable(text: str) -> str:
    """In lower case and one Unicode form, with plain apostrophes, quotes and dashes."""
    return _normal(text).replace("İ", "i").lower()


def _normal(text: str) -> str:
    if text.isascii():
        return text
    return "".join(plain_form(character) or character for character in unicodedata.normalize("NFKC", text))


class Glossary:
    """A term matches whole words, the longest term first. One in lower case matches any case."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        if not isinstance(terms, Mapping) or len(terms) > MAX_TERMS:
            raise InputError(f"A glossary must map at most {MAX_TERMS} terms to their translations")
        self._terms: dict[tuple[str, ...], str] = {}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # In tokens, by a term's first token.
        self._layers: list[Glossary] = [self]
        for term, translation in terms.items():
            if not all(map(is_term, (term, translation))):
                raise InputError(
                    f"Glossary entry {str(term)[:40]!r}: each side must be one line of 1 to {MAX_TERM} characters"
                )
            tokens = tuple(map(_normal, _TOKEN.findall(term)))
            self._terms[tokens] = translation.strip()
            self._lengths[comparable(tokens[0])].add(len(tokens))

    def over(self, other: Glossary | None) -> Glossary:
        """Both, with this one's terms winning."""
        return _joined([*self._layers, *other._layers]) if other else self

    def keeping(self) -> Glossary:
        """One that keeps this one's translations as they are."""
        return _joined([layer._translations for layer in self._layers])

    @cached_property
    def _translations(self) -> Glossary:
        return Glossary({term: term for term in self._terms.values()})

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Each term's start, end and translation, in order."""
        matches = list(_TOKEN.finditer(text))
        written = [_normal(match[0]) for match in matches]
        lowered, index = [*map(comparable, written)], 0
        while index < len(matches):
            lengths = {length for layer in self._layers for length in layer._lengths.get(lowered[index], ())}
            found = (
                (length, layer._terms[key])
                for length in sorted(lengths, reverse=True)
                for layer in self._layers
                for tokens in (written, lowered)
                if len(key := tuple(tokens[index : index + length])) == length and key in layer._terms
            )
            length, translation = next(found, (1, ""))
            if translation:
                yield matches[index].start(), matches[index + length - 1].end(), translation
            index += length


class Glossaries:
    """Glossaries by the name of their language pair. en-de also serves en-US → de_CH."""

    def __init__(self, terms: Mapping[str, Mapping[str, str]]) -> None:
        self._glossaries = {name: Glossary(own) for name, own in terms.items()}

    def check(self, routes: Routes) -> None:
        for name in self._glossaries:
            if not any(routes.has(*pair) for pair in pair_readings(name)):
                raise InputError(f"There is a glossary for {name}, but no model translates that pair")

    def of(self, source: str, target: str) -> Glossary | None:
        layers = [self._glossaries[name] for name in names_for(self._glossaries, source, target)]
        return _joined(layers) if layers else None


def names_for(names: Iterable[str], source: str, target: str) -> list[str]:
    """The names of the pairs whose glossaries apply, those for just these codes first."""
    exact = {}
    for name in names:
        for own, other in pair_readings(name):
            if closest(own, [source]) and closest(other, [target]):
                exact[name] = (standard_code(own) == standard_code(source)) + (
                    standard_code(other) == standard_code(target)
                )
    return sorted(exact, key=lambda name: -exact[name])


def _joined(layers: list[Glossary]) -> Glossary:
    joined = Glossary({})
    joined._layers = layers
    return joined


def is_term(text: object) -> bool:
    return (
        isinstance(text, str)
        and 0 < len(text.strip()) <= MAX_TERM
        and not regex.search(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]", text.strip())
    )
