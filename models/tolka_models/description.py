"""All that a model is, besides its weights and vocabulary."""

from collections.abc import Collection, Mapping
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from tolka_models.positions import MAX_POSITIONS
from tolka_models.spec import MAX_BEAM, Record, Spec
from tolka_models.tokenizer import Pair, SpecialTokens


class SearchDefaults(Record):
    """How a model is best searched. docs/architecture.md explains each setting."""

    beam: int = Field(4, ge=1, le=MAX_BEAM)
    length_penalty: float = Field(1.0, ge=0)
    margin: PositiveFloat | None = 1.5
    length_ratio: float = Field(3.0, gt=0, le=3.5)
    length_extra: int = Field(16, ge=1, le=128)
    max_source_tokens: int = Field(80, ge=16, le=256)
    max_target_tokens: int = Field(112, ge=16)

    def length_limit(self, source_tokens: int) -> int:
        return min(int(self.length_ratio * source_tokens) + self.length_extra, MAX_POSITIONS)


class Alignment(Record):
    """Which of the decoder's source attention says what source word a target word renders."""

    layers: Literal["first_third", "last"] = "first_third"
    heads: Literal["all", "first"] = "all"
    step: Literal["read", "written"] = "read"  # That at which the decoder is given the word, or that which chose it.


GUIDED_ALIGNMENT = Alignment(layers="last", heads="first", step="written")  # What Marian trains to be an alignment.


class Invention(Record):
    """How to tell that a model has made a text up, and stop it. The defaults are T5's, which learned other tasks too.

    Quoted after `frame`, with the target's entry in `openings` forced, such a text is translated.
    """

    attention: float = 0.15  # Its translations give the source's words over 0.2, and its inventions at most 0.12.
    frame: str = "He said:"
    openings: dict[str, str] = Field({"de": 'Er sagte: "', "fr": "Il a dit : «", "ro": 'El a spus: "'})


class Languages(Record):
    """Every source with every target, each with the tags that select it.

    All tags stand before the source's text, except that a `forced` target's one begins the translation.
    """

    sources: dict[str, tuple[NonNegativeInt, ...]] = Field(min_length=1)
    targets: dict[str, tuple[NonNegativeInt, ...]] = Field(min_length=1)
    forced: bool = False


class Description(Record):
    """All that a model is, besides its weights and vocabulary. It has either `pairs` or `languages`."""

    name: str = Field(min_length=1)
    licence: str = ""
    pairs: tuple[Pair, ...] = ()
    languages: Languages | None = None
    spec: Spec
    special_tokens: SpecialTokens
    search: SearchDefaults = SearchDefaults()
    alignment: Alignment = Alignment()
    invention: Invention | None = None
    # For int8's fixed scales, if they hold for these weights: of `encoder.output`, BLOCK.input and BLOCK.inner.
    activation_peaks: dict[str, PositiveFloat] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _prefixes_mean_t5(cls, fields: object) -> object:
        """Formats 1 to 3 do not state `invention`."""
        if isinstance(fields, dict) and any(
            isinstance(pair, dict) and pair.get("prefix") for pair in fields.get("pairs", ())
        ):
            return {"invention": Invention()} | fields
        return fields

    @model_validator(mode="after")
    def _translates(self) -> Self:
        if bool(self.pairs) == bool(self.languages):
            raise ValueError("a model has either pairs or languages")
        return self

    def targets(self) -> Mapping[str, Collection[str]]:
        """The languages that each source is translated into."""
        if languages := self.languages:
            return {source: [code for code in languages.targets if code != source] for source in languages.sources}
        return {
            pair.source: [other.target for other in self.pairs if other.source == pair.source] for pair in self.pairs
        }

    def pair(self, source: str, target: str) -> Pair:
        """One of `targets`."""
        if not self.languages:
            return next(pair for pair in self.pairs if pair.languages == (source, target))
        before, after = self.languages.sources[source], self.languages.targets[target]
        if self.languages.forced:
            return Pair(source=source, target=target, tags=before, forced=after[0])
        return Pair(source=source, target=target, tags=before + after)
