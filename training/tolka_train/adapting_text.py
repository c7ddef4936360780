"""What a model is adapted on: a memory's entries as the text layer would give them, and made-up general text."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from tolka.languages.frequencies import by_rarity
from tolka.languages.punctuation import own_form
from tolka.languages.scripts import UNSPACED
from tolka.pipeline.alphabet import Alphabet
from tolka.pipeline.masked import Masked
from tolka.pipeline.notation import Notation
from tolka.pipeline.pair import ModelPair
from tolka.pipeline.passage import Ends, Passage, plain
from tolka.pipeline.prompt import Prompt
from tolka.pipeline.protect import protect
from tolka.pipeline.segments import split
from tolka_models.bundle import Bundle
from tolka_models.tokenizer import Pair, Tokenizer
from tolka_train.corpus import Corpus

Pairs = Sequence[tuple[str, str]]

WORDS = (8, 26)  # Of a general sentence.
RAREST = 520


def write_corpus(prefix: Path, pair: Pair, pairs: Pairs) -> Corpus:
    files = prefix.with_suffix(".source"), prefix.with_suffix(".target")
    for side, path in enumerate(files):
        path.write_text("".join(" ".join(each[side].split()) + "\n" for each in pairs), "utf-8")
    return Corpus(pair, files)


def as_the_model_reads(entries: Pairs, bundle: Bundle, pair: Pair) -> Iterator[tuple[str, str]]:
    """Without markup, with stand-ins for what is protected, and by sentence where both sides have as many."""
    tokenizer = bundle.tokenizer()
    own = ModelPair(bundle.description, pair, tokenizer, Alphabet(tokenizer))
    for entry in entries:
        source, target = (
            Notation(Passage([text]), (code, code)).items for text, code in zip(entry, pair.languages, strict=True)
        )
        masked = protect(Masked.of(source), own.alphabet, None, pair.source)
        prompt = Prompt(masked, own) if masked.text.strip() else None
        if prompt and (answer := prompt.as_answer(plain(target))):
            sides = [_sentences(text, code) for text, code in zip((prompt.text, answer), pair.languages, strict=True)]
            yield from zip(*sides, strict=True) if len(sides[0]) == len(sides[1]) else [(prompt.text, answer)]


def _sentences(text: str, language: str) -> list[str]:
    return [text[start:end] for start, end in split(text, language, bool, Ends.LINES | Ends.STOPS)]


def general_sentences(language: str, tokenizer: Tokenizer, count: int) -> list[str]:
    """Strings of the language's words, or else of the vocabulary's pieces, each drawn as often as it occurs."""
    listed = [
        (word, rarity) for rarity, words in enumerate(islice(by_rarity(language, "small"), RAREST)) for word in words
    ]
    if listed := [(word, rarity) for word, rarity in listed if word.isalpha()]:
        words = [word if UNSPACED.match(word) else " " + word for word, _ in listed]
        chances = 10 ** -(np.array([rarity for _, rarity in listed]) / 100)
    else:
        pieces, chances = tokenizer.piece_chances()
        words = [piece.replace("▁", " ") for piece in pieces]
    rng, chances = np.random.default_rng(0), chances / chances.sum()
    drawn = iter(rng.choice(len(words), count * WORDS[1], p=chances))
    texts = ("".join(words[word] for word in islice(drawn, int(rng.integers(*WORDS)))).strip() for _ in range(count))
    return [text[:1].upper() + text[1:] + own_form(".", language) for text in texts]
