"""What a caller asks for, and what it gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from tolka.engine.search import Hypothesis
from tolka.errors import InputError
from tolka.pipeline.detection import AUTO, Detection
from tolka.pipeline.glossary import Glossary
from tolka.pipeline.passage import Item
from tolka_models.spec import MAX_BEAM


@dataclass(frozen=True)
class Request:
    """The settings that a request's passages share."""

    source: str
    target: str
    beam: int | None = None
    alternatives: int = 0
    model: str | None = None
    glossary: Glossary | None = None
    usual: str | None = None  # With `auto`, the language of the file that the passages are from.
    client: str = ""  # Clients share the queue and the workers fairly.
    accepted: bool = False  # Whether it is a further part of work under way, which a full queue does not refuse.
    by_sentence: bool = False  # Whether each translation of plain text is to have its `sentences`.
    progress: Callable[[float], object] | None = None  # Told the source characters of each finished sentence.
    counted: Callable[[int], object] | None = None  # Told how many sentences a model is to get. It may refuse them.

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("beam", self.beam, 1, MAX_BEAM),
            ("alternatives", self.alternatives, 0, MAX_BEAM - 1),
        ):
            if value is not None and not (isinstance(value, int) and low <= value <= high):
                raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")

    @property
    def detects(self) -> bool:
        return self.source.lower() == AUTO


@dataclass(frozen=True)
class Sentence:
    """A part of a translation. What only lies between sentences has no `source`."""

    text: str
    source: str = ""
    confidence: float = 1.0
    warnings: tuple[str, ...] = ()

    def after(self, first: Sentence) -> Sentence:
        return Sentence(self.text, first.source, min(first.confidence, self.confidence), first.warnings + self.warnings)


@dataclass(frozen=True)
class Translation:
    """`warnings` describe the damage that is left in `text`. `repairs` has the kind of each fault that was mended."""

    text: str
    alternatives: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # The kind of each warning.
    detected: Detection | None = None  # The source language, if it was not stated.
    confidence: float = 1.0  # From 0 to 1: that of its least sure sentence.
    items: Sequence[Item] = field(default=(), repr=False, compare=False)  # `text`, before its format wrote it.
    sentences: Sequence[Sentence] = field(default=(), repr=False, compare=False)  # Their texts make up `text`.

    def parts(self, source: str) -> Sequence[Sentence]:
        """Its sentences, or all of it as one if they are not known."""
        return self.sentences or [Sentence(self.text, source, self.confidence, self.warnings)]

    def after(self, first: Translation) -> Translation:
        """As the second half of a translation through another language."""
        pairs = zip(first.sentences, self.sentences, strict=True) if len(first.sentences) == len(self.sentences) else ()
        return replace(
            self,
            sentences=[second.after(own) for own, second in pairs],
            warnings=first.warnings + self.warnings,
            repairs=first.repairs + self.repairs,
            faults=first.faults + self.faults,
            confidence=min(first.confidence, self.confidence),
        )


@dataclass(frozen=True)
class Decoding:
    """For training: the tokens that the model read of one sentence, without tags or prefix, and what it wrote."""

    source: Sequence[int]
    hypotheses: Sequence[Hypothesis]
    faulty: bool = False


@dataclass(frozen=True)
class DecodedText:
    text: str  # The translation, or nothing if it has a fault.
    sentences: Sequence[Decoding]
