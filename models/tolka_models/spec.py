"""The one architecture spec."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from tolka_models.errors import DamagedError
from tolka_models.shapes import BLOCK_WIDTH, Shapes, Side, weight_shapes

Array = NDArray[Any]
Weights = Mapping[str, Array]

MAX_BEAM = 16
MAX_LOOKUP_BLOCKS = 24
TABLE_NAMES = ("embedding.", "output.", "pvq.")


class Record(BaseModel):
    """Frozen settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class RescoredPVQ(Record):
    """A lookup-softmax beside the dense table, which gives its best `candidates` words their exact logits.

    scores = (codebook · h)[codes] + exclusive · (basis · h) + bias
    """

    mode: Literal["rescored"] = "rescored"
    clusters: PositiveInt
    exclusive_dims: PositiveInt
    candidates: int = Field(64, gt=MAX_BEAM)


class CompactPVQ(Record):
    """The patent's two-part table, in place of the dense one. Its shared columns are `blocks` equal blocks.

    embedding(v) = [ C₁[codes[v, 1]] ; … ; Cₙ[codes[v, n]] ; exclusive[v] ]
    logits       = Σ_b (C_b · h_b)[codes[:, b]] + exclusive · h_exclusive
    """

    mode: Literal["compact"] = "compact"
    clusters: int = Field(ge=1, le=2**16)
    exclusive_dims: PositiveInt
    blocks: PositiveInt = 1


class ResidualPVQ(Record):
    """In place of the dense tables: a lookup-softmax that shortlists words, and further blocks for what it leaves over.

        exclusive(v) = level_scales[v] · (levels[v] − 7.5) · level_basis
        further(v)   = block_scales[v] · block_codebook[block_codes[v]] · block_basis
        lookup(v)    = centres[parents[codes[v]]] + exclusive(v)
        vector(v)    = centres[codes[v]] + exclusive(v) + further(v)

    Words are scored by lookup(v) · (h − mean) + their logit at the mean state, and the best `candidates` by vector(v).
    The first centres are the clusters', and their own parents. Each of the `common` words has one more, which makes its
    vector exact. An untied embedding has rows of its own, after those of the output table.
    """

    mode: Literal["residual"] = "residual"
    clusters: PositiveInt
    exclusive_dims: int = Field(gt=0, le=2048, multiple_of=8)
    blocks: int = Field(gt=0, multiple_of=4)
    common: int = Field(0, ge=0)
    candidates: int = Field(64, gt=MAX_BEAM)


PVQ = RescoredPVQ | CompactPVQ | ResidualPVQ


class Spec(Record):
    """A Transformer encoder and a decoder. The defaults describe the plain pre-norm Transformer."""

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
    sinusoids_inclusive: bool = False  # Whether the slowest rate is 1/10000, as in fairseq, or one step short.
    relative_buckets: PositiveInt = 32
    relative_distance: PositiveInt = 128

    embedding_scale: PositiveFloat = 1.0
    zero_start: bool = False  # Whether the decoder's first input has zeros for its embedding, as in Marian.
    attention_scale: PositiveFloat = 1.0
    output_scale: PositiveFloat = 1.0
    tied_output: bool = True
    output_bias: bool = False

    decoder: Literal["transformer", "recurrent", "ssru"] = "transformer"
    direct_output: bool = False  # Whether a recurrent layer has no residual connection and no feed-forward block.
    context_gate: bool = False
    bidirectional: bool = False
    future_attention: bool = False  # Whether the two directions read each other. Training turns it on.
    pvq: PVQ | None = Field(None, discriminator="mode")

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        if self.decoder != "transformer" and self.bidirectional:
            raise ValueError("a recurrent decoder cannot be bidirectional: it has no keys for future attention")
        if self.direct_output and (self.decoder, self.norm_place) != ("recurrent", "pre"):
            raise ValueError("direct_output needs a recurrent decoder with norms in front")
        if self.future_attention and not self.bidirectional:
            raise ValueError("future_attention needs a bidirectional decoder")
        if self.pvq and self.pvq.exclusive_dims >= self.width:
            raise ValueError("pvq.exclusive_dims must be less than width")
        if self.pvq and self.pvq.clusters > self.vocab_size:
            raise ValueError("pvq.clusters must not exceed vocab_size")
        if self.compact and not self.tied_output:
            raise ValueError("compact PVQ needs an output layer that is tied to the embedding")
        if self.compact and (self.width - self.compact.exclusive_dims) % self.compact.blocks:
            raise ValueError("pvq.blocks must divide width − pvq.exclusive_dims")
        if self.residual and self.residual.common > self.table_rows:
            raise ValueError("pvq.common must not exceed vocab_size")
        if self.residual and not self.output_bias:
            raise ValueError("residual PVQ needs an output bias")
        if self.positions == "sinusoidal" and self.width % 2:
            raise ValueError("sinusoidal positions need an even width")
        return self

    def layers(self, side: Side) -> int:
        return self.encoder_layers if side == "encoder" else self.decoder_layers

    def mixer(self, side: Side) -> Literal["transformer", "recurrent", "ssru"]:
        """How a side's positions learn of each other: by self-attention, through a GRU, or through an SSRU."""
        return self.decoder if side == "decoder" else "transformer"

    def has_feed_forward(self, side: Side) -> bool:
        return side == "encoder" or not self.direct_output

    def position_kind(self, side: Side) -> Literal["sinusoidal", "relative"] | None:
        """A GRU needs no positions, and only self-attention can use relative ones."""
        mixer = self.mixer(side)
        return None if mixer == "recurrent" or (mixer, self.positions) == ("ssru", "relative") else self.positions

    @property
    def directions(self) -> int:
        return 2 if self.bidirectional else 1

    @property
    def compact(self) -> CompactPVQ | None:
        return self.pvq if isinstance(self.pvq, CompactPVQ) else None

    @property
    def rescored(self) -> RescoredPVQ | None:
        return self.pvq if isinstance(self.pvq, RescoredPVQ) else None

    @property
    def residual(self) -> ResidualPVQ | None:
        return self.pvq if isinstance(self.pvq, ResidualPVQ) else None

    @property
    def table_rows(self) -> int:
        """Of the embedding and the output table together."""
        return self.vocab_size * (1 if self.tied_output else 2)

    @property
    def lookup(self) -> PVQ | None:
        """The PVQ that scores the vocabulary. Past so many blocks, one dense product is faster than their lookups."""
        return None if self.compact and self.compact.blocks > MAX_LOOKUP_BLOCKS else self.pvq

    def changed(self, **changes: object) -> Spec:
        """A validated copy."""
        return Spec.model_validate({**dict(self), **changes})

    def without_shortlist(self) -> Spec:
        """With no PVQ but one that takes the dense table's place."""
        return self.changed(pvq=self.compact or self.residual)

    def output_flops(self) -> int:
        """Multiplications and additions that score the vocabulary for one row."""
        pvq, dot = self.lookup, 2 * self.width - 1
        if pvq is None:
            return (dot + self.output_bias) * self.vocab_size
        exclusive = (2 * pvq.exclusive_dims - 1) * self.vocab_size
        if isinstance(pvq, CompactPVQ):
            clusters = (2 * (self.width - pvq.exclusive_dims) - pvq.blocks) * pvq.clusters
            return clusters + exclusive + (pvq.blocks + self.output_bias) * self.vocab_size
        projections = dot * (pvq.clusters + pvq.exclusive_dims)
        rescoring = (dot + self.output_bias) * pvq.candidates
        if isinstance(pvq, ResidualPVQ):
            rescoring = (dot + 2 * pvq.candidates) * BLOCK_WIDTH * pvq.blocks
        return projections + exclusive + 2 * self.vocab_size + rescoring

    def embedding_parameters(self) -> int:
        """Numbers in the embedding, output and PVQ tables, codes included."""
        return sum(math.prod(shape) for name, shape in self.shapes() if name.startswith(TABLE_NAMES))

    def shapes(self) -> Shapes:
        """Every weight's name and shape. Matrices are [outputs, inputs]."""
        return weight_shapes(self)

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
            raise DamagedError("The weights do not fit the architecture: " + "; ".join(problems))
