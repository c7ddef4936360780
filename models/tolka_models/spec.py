"""The one architecture spec, and the weights that it calls for."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from tolka_models.errors import ModelError

Array = NDArray[Any]
Weights = Mapping[str, Array]
Shapes = Iterator[tuple[str, tuple[int, ...]]]
Side = Literal["encoder", "decoder"]

MAX_BEAM = 16


class Record(BaseModel):
    """Frozen settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class PVQ(Record):
    """Partial vector quantization of the output table.

        scores = (codebook · h)[codes] + exclusive · (basis · h) + bias

    `rescored` keeps the dense table, and gives the best `candidates` words their exact logits.
    """

    mode: Literal["rescored"] = "rescored"
    clusters: PositiveInt
    exclusive_dims: PositiveInt
    candidates: int = Field(64, gt=MAX_BEAM)


class Spec(Record):
    """An encoder-decoder Transformer. The defaults describe the plain pre-norm kind."""

    vocab_size: PositiveInt
    width: PositiveInt
    heads: PositiveInt
    head_width: PositiveInt
    feed_forward_width: PositiveInt
    encoder_layers: PositiveInt
    decoder_layers: PositiveInt

    norm: Literal["layer", "rms"] = "layer"
    norm_place: Literal["pre", "post"] = "pre"
    norm_epsilon: PositiveFloat = 1e-5
    activation: Literal["relu", "gelu", "gelu_tanh", "swish"] = "relu"
    gated_feed_forward: bool = False
    biases: bool = True

    positions: Literal["sinusoidal", "relative"] = "sinusoidal"
    position_offset: int = Field(0, ge=0)
    relative_buckets: PositiveInt = 32
    relative_distance: PositiveInt = 128

    embedding_scale: PositiveFloat = 1.0
    attention_scale: PositiveFloat = 1.0
    output_scale: PositiveFloat = 1.0
    tied_output: bool = True
    output_bias: bool = False

    decoder: Literal["transformer", "recurrent"] = "transformer"
    context_gate: bool = False
    bidirectional: bool = False
    pvq: PVQ | None = None

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        if self.decoder == "recurrent" or self.context_gate or self.bidirectional:
            raise ValueError("this release runs no recurrent, context-gated or bidirectional decoder")
        if self.pvq and self.pvq.exclusive_dims >= self.width:
            raise ValueError("pvq.exclusive_dims must be less than width")
        if self.pvq and self.pvq.clusters > self.vocab_size:
            raise ValueError("pvq.clusters must not exceed vocab_size")
        if self.positions == "sinusoidal" and self.width % 2:
            raise ValueError("sinusoidal positions need an even width")
        return self

    def layers(self, side: Side) -> int:
        return self.encoder_layers if side == "encoder" else self.decoder_layers

    @property
    def output_table(self) -> str:
        """The name of the [V, D] weight that scores words."""
        return "embedding.weight" if self.tied_output else "output.weight"

    def output_flops(self) -> int:
        """Multiplications and additions that score the vocabulary for one row."""
        dot = 2 * self.width - 1
        if self.pvq is None:
            return (dot + self.output_bias) * self.vocab_size
        projections = dot * (self.pvq.clusters + self.pvq.exclusive_dims)
        lookup = (2 * self.pvq.exclusive_dims - 1 + 2) * self.vocab_size
        return projections + lookup + (dot + self.output_bias) * self.pvq.candidates

    def shapes(self) -> Shapes:
        """Every weight's name and shape. Matrices are [outputs, inputs]."""
        yield "embedding.weight", (self.vocab_size, self.width)
        if not self.tied_output:
            yield "output.weight", (self.vocab_size, self.width)
        if self.output_bias:
            yield "output_bias", (self.vocab_size,)
        if self.pvq:
            yield "pvq.codes", (self.vocab_size,)
            yield "pvq.codebook", (self.pvq.clusters, self.width)
            yield "pvq.basis", (self.pvq.exclusive_dims, self.width)
            yield "pvq.exclusive", (self.vocab_size, self.pvq.exclusive_dims)
            yield "pvq.bias", (self.vocab_size,)
        yield from self._stack("encoder")
        yield from self._stack("decoder")

    def check(self, weights: Weights) -> None:
        """Report every missing, misshapen and surplus weight at once."""
        shapes = dict(self.shapes())
        problems = [f"{name} is not in the spec" for name in weights if name not in shapes]
        for name, shape in shapes.items():
            if name not in weights:
                problems.append(f"{name} is missing")
            elif weights[name].shape != shape:
                problems.append(f"{name} is {weights[name].shape}, not {shape}")
        if problems:
            raise ModelError("The weights do not fit the architecture: " + "; ".join(problems))

    def _stack(self, side: Side) -> Shapes:
        inner = self.heads * self.head_width
        if self.positions == "relative":
            yield f"{side}.position_bias", (self.relative_buckets, self.heads)
        if self.norm_place == "pre":
            yield from self._norm(f"{side}.norm")
        for index in range(self.layers(side)):
            layer = f"{side}.layers.{index}"
            for block in ("attention",) if side == "encoder" else ("attention", "source_attention"):
                yield from self._norm(f"{layer}.{block}.norm")
                for part in ("query", "key", "value"):
                    yield from self._linear(f"{layer}.{block}.{part}", inner, self.width)
                yield from self._linear(f"{layer}.{block}.output", self.width, inner)
            yield from self._norm(f"{layer}.feed_forward.norm")
            for part in ("up", "multiplier") if self.gated_feed_forward else ("up",):
                yield from self._linear(f"{layer}.feed_forward.{part}", self.feed_forward_width, self.width)
            yield from self._linear(f"{layer}.feed_forward.down", self.width, self.feed_forward_width)

    def _norm(self, name: str) -> Shapes:
        yield f"{name}.weight", (self.width,)
        if self.norm == "layer":
            yield f"{name}.bias", (self.width,)

    def _linear(self, name: str, outputs: int, inputs: int) -> Shapes:
        yield f"{name}.weight", (outputs, inputs)
        if self.biases:
            yield f"{name}.bias", (outputs,)
