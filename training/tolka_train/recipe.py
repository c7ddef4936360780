"""A job's recipe, checked whole before any work starts."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from tolka.errors import InputError
from tolka_models.description import SearchDefaults
from tolka_models.errors import describe
from tolka_models.spec import MAX_BEAM, CompactPVQ, Record, RescoredPVQ, ResidualPVQ, Spec
from tolka_models.weights import Storage

Share = Annotated[float, Field(ge=0, lt=1)]
Group = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]


class Steps(Record):
    """The settings of any stage that takes optimizer steps."""

    steps: NonNegativeInt
    batch_tokens: PositiveInt = 2048
    learning_rate: PositiveFloat = 1e-4
    warmup_steps: NonNegativeInt = 100
    schedule: Literal["linear", "inverse_sqrt", "constant"] = "linear"
    weight_decay: Share = 0.0
    dropout: Share = 0.1
    label_smoothing: Share = 0.1
    distillation: float = Field(0.0, ge=0, le=1)
    frozen: tuple[Literal["encoder", "embedding"], ...] = ()
    relative_rate: bool = False  # Whether a weight's rate is multiplied by its root mean square at the start.
    sampled_words: PositiveInt | None = None
    keep_encodings: bool = False
    only_references: bool = False  # Whether to leave the teacher's translations aside.
    validate_every: PositiveInt = 500

    @model_validator(mode="after")
    def _encodings_last(self) -> Self:
        if self.keep_encodings and (len(set(self.frozen)) < 2 or isinstance(self, CompressStage)):
            raise ValueError("keep_encodings needs a train stage with the encoder and the embedding frozen")
        return self

    def rate(self, step: int) -> float:
        """The learning rate of step 1, 2, …"""
        if step <= self.warmup_steps:
            return self.learning_rate * step / self.warmup_steps
        decays = {
            "linear": (self.steps - step + 1) / (self.steps - self.warmup_steps),
            "inverse_sqrt": (max(self.warmup_steps, 1) / step) ** 0.5,
        }
        return float(self.learning_rate * decays.get(self.schedule, 1))


class TrainStage(Steps):
    """Train all weights. A table's codes stay frozen, and a rescored model's shortlist, now stale, is dropped."""

    kind: Literal["train"]
    patience: PositiveInt = 10
    average: PositiveInt = 3

    def result(self, spec: Spec) -> Spec:
        return spec.without_shortlist()


class CompressStage(Steps):
    """Dynamic compression training, ending in a compact table. With no steps, it clusters once."""

    kind: Literal["compress"]
    clusters: PositiveInt  # The patent's k.
    begin_clusters: PositiveInt = 1024  # k_begin
    cluster_step: PositiveInt = 128  # st_k
    cluster_every: PositiveInt = 100  # st_c
    exclusive_dims: PositiveInt
    blocks: PositiveInt = 1
    balanced: bool = True
    rounds: PositiveInt = 10

    def clusters_at(self, step: int) -> int:
        """How many clusters are made after `step` steps."""
        return max(self.clusters, self.begin_clusters - step // self.cluster_every * self.cluster_step)

    def result(self, spec: Spec) -> Spec:
        if spec.compact:
            raise ValueError("the model's table is compact already")
        return spec.changed(
            pvq=CompactPVQ(clusters=self.clusters, exclusive_dims=self.exclusive_dims, blocks=self.blocks)
        )


class ShortlistStage(Record):
    """Fit a lookup-softmax: beside the dense table, or with `blocks` as residual PVQ in its place."""

    kind: Literal["shortlist"]
    clusters: PositiveInt
    exclusive_dims: PositiveInt
    blocks: PositiveInt | None = None
    common: NonNegativeInt = 256  # With `blocks`: the words whose vectors stay exact.
    candidates: int = Field(64, gt=MAX_BEAM)
    sentences: PositiveInt = 400
    rounds: PositiveInt = 20

    def result(self, spec: Spec) -> Spec:
        if spec.compact:
            raise ValueError("a shortlist needs a dense table, and the model's is compact")
        return spec.changed(pvq=self.pvq, output_bias=spec.output_bias or bool(self.blocks))

    @property
    def pvq(self) -> RescoredPVQ | ResidualPVQ:
        sizes = self.model_dump(include={"clusters", "exclusive_dims", "candidates"})
        return ResidualPVQ(blocks=self.blocks, common=self.common, **sizes) if self.blocks else RescoredPVQ(**sizes)


class PartnersStage(Record):
    """Translate the training text in both directions, and turn future attention on. Later stages train on that."""

    kind: Literal["partners"]
    sentences: PositiveInt = 1_000_000  # Of each corpus, at most.
    beam: int = Field(1, ge=1, le=MAX_BEAM // 2)  # Of each direction.

    def result(self, spec: Spec) -> Spec:
        if not spec.bidirectional:
            raise ValueError("partners are for a bidirectional model")
        return spec.changed(future_attention=True)


Stage = TrainStage | CompressStage | ShortlistStage | PartnersStage


class Additions(Record):
    """Options to give a base model that lacks them."""

    context_gate: bool = False
    bidirectional: bool = False

    def result(self, spec: Spec) -> Spec:
        if self.context_gate and spec.decoder == "recurrent" and not spec.context_gate:
            raise ValueError("a recurrent decoder must have its context gate from the start")
        return spec.changed(**self.model_dump(exclude_defaults=True))


class Student(Record):
    """A smaller decoder for a base model."""

    layers: tuple[NonNegativeInt | Group, ...] = Field(min_length=1)  # Of the base's decoder, counted from 0.
    recurrent: bool = False  # Whether a context-gated GRU takes the place of their self-attention.

    @property
    def groups(self) -> list[tuple[int, ...]]:
        """For each layer, those of the base that are merged into it."""
        return [(layer,) if isinstance(layer, int) else layer for layer in self.layers]

    def result(self, spec: Spec) -> Spec:
        if max(map(max, self.groups)) >= spec.decoder_layers:
            raise ValueError(f"the base's decoder has only the layers 0 to {spec.decoder_layers - 1}")
        if spec.decoder != "transformer" and max(map(len, self.groups)) > 1:
            raise ValueError("recurrent layers cannot be merged")
        kind = {"decoder": "recurrent", "context_gate": True} if self.recurrent else {}
        return spec.without_shortlist().changed(decoder_layers=len(self.layers), **kind)


class Teacher(Record):
    """A model whose translations take the place of the training text's references."""

    model: str | None = None  # By default the base.
    beam: int | None = Field(None, ge=1, le=MAX_BEAM)
    sentences: PositiveInt | None = None  # Of each corpus, at most.
    references: bool = False  # Whether to train on those too, where there are any.
    variants: NonNegativeInt = 0  # Further lines for each language pair: scraps, and sentences with placeholders.


class Recipe(Record):
    """Starts from `base`, or from scratch with `architecture`, `source` and `target`."""

    name: str = Field(min_length=1)
    base: str | None = None
    architecture: Spec | None = None
    add: Additions = Additions()
    student: Student | None = None
    teacher: Teacher | None = None
    source: str | None = None
    target: str | None = None
    seed: NonNegativeInt = 1
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    storage: Storage = "int8"
    max_tokens: int = Field(128, ge=1, le=256)
    dev_lines: PositiveInt = 1000
    search: SearchDefaults | None = None
    stage: list[Annotated[Stage, Field(discriminator="kind")]] = Field(min_length=1)

    @field_validator("architecture", mode="before")
    @classmethod
    def _usual_scales(cls, fields: Any) -> Any:
        """Fill in what follows from the width and the number of heads."""
        try:
            width = int(fields["width"])
            head_width = int(fields.get("head_width", width // int(fields["heads"])))
            usual = {"embedding_scale": width**0.5, "attention_scale": head_width**-0.5}
            return {"head_width": head_width} | usual | fields
        except ArithmeticError, AttributeError, KeyError, TypeError, ValueError:
            return fields  # Spec names what is wrong.

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if (self.base is None) == (self.architecture is None):
            raise ValueError("give either base or [architecture]")
        if (self.source is None) != (self.target is None) or (self.architecture and not self.source):
            raise ValueError("source and target go together, and [architecture] needs them")
        if not self.base and (self.student or (self.teacher and not self.teacher.model)):
            raise ValueError("with no base, there can be no [student], and [teacher] needs a model")
        if self.architecture and self.architecture.pvq:
            raise ValueError("PVQ comes from a compress or shortlist stage, not from [architecture]")
        return self

    def check(self, spec: Spec) -> Spec:
        """The spec that the first stage gets from a model of this one. Refuses stages that cannot follow each other."""
        place, partnered, untrained = "[student]", False, False
        try:
            spec, place = self.student.result(spec) if self.student else spec, "[add]"
            first = spec = self.add.result(spec)
            for number, stage in enumerate(self.stage, 1):
                place = f"Stage {number} ({stage.kind})"
                if isinstance(stage, PartnersStage):
                    partnered, untrained = True, not spec.future_attention
                elif isinstance(stage, Steps) and stage.steps:
                    if stage.only_references and partnered:
                        raise ValueError("only_references cannot follow a partners stage")
                    if spec.future_attention and not partnered:
                        raise ValueError(
                            "each direction would read its answer in the other; put a partners stage first"
                        )
                    untrained = False
                spec = stage.result(spec)
        except ValueError as error:
            raise InputError(f"{place} cannot run: {describe(error)}") from None
        if untrained or spec.bidirectional != spec.future_attention:
            raise InputError("A bidirectional model needs a partners stage, and a train stage after it")
        return first
