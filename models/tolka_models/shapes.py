"""The weights that a spec calls for."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tolka_models.spec import ResidualPVQ, Spec

Shapes = Iterator[tuple[str, tuple[int, ...]]]
Side = Literal["encoder", "decoder"]

LEVELS, BLOCK_WIDTH, BLOCK_CODES = 16, 4, 256  # Of residual PVQ.


class Stream(int):
    """The size of an axis that reads or writes the residual stream."""


def weight_shapes(spec: Spec) -> Shapes:
    yield from _residual_table(spec, spec.residual) if spec.residual else _tables(spec)
    if spec.output_bias:
        yield "output_bias", (spec.vocab_size,)
    yield from _stack(spec, "encoder")
    yield from _stack(spec, "decoder")


def _residual_table(spec: Spec, pvq: ResidualPVQ) -> Shapes:
    stream = Stream(spec.width)
    yield from ((f"pvq.{name}", (spec.table_rows,)) for name in ("codes", "level_scales", "block_scales"))
    yield "pvq.centres", (pvq.clusters + pvq.common, stream)
    yield "pvq.parents", (pvq.clusters + pvq.common,)
    yield "pvq.levels", (spec.table_rows, pvq.exclusive_dims)
    yield "pvq.level_basis", (pvq.exclusive_dims, stream)
    yield "pvq.block_codes", (spec.table_rows, pvq.blocks)
    yield "pvq.block_codebook", (BLOCK_CODES, BLOCK_WIDTH)
    yield "pvq.block_basis", (pvq.blocks * BLOCK_WIDTH, stream)
    yield "pvq.mean", (stream,)


def _tables(spec: Spec) -> Shapes:
    if pvq := spec.compact:
        yield "pvq.codes", (spec.vocab_size, pvq.blocks)
        yield "pvq.codebook", (pvq.blocks, pvq.clusters, (spec.width - pvq.exclusive_dims) // pvq.blocks)
    else:
        yield "embedding.weight", (spec.vocab_size, Stream(spec.width))
    if lookup := spec.rescored:
        yield "pvq.codes", (spec.vocab_size,)
        yield "pvq.codebook", (lookup.clusters, spec.width)
        yield "pvq.basis", (lookup.exclusive_dims, spec.width)
        yield "pvq.bias", (spec.vocab_size,)
    if spec.pvq:
        yield "pvq.exclusive", (spec.vocab_size, spec.pvq.exclusive_dims)
    if not spec.tied_output:
        yield "output.weight", (spec.vocab_size, Stream(spec.width))


def _stack(spec: Spec, side: Side) -> Shapes:
    stream = Stream(spec.width)
    if spec.position_kind(side) == "relative":
        yield f"{side}.position_bias", (spec.relative_buckets, spec.heads)
    if side == "decoder" and spec.bidirectional:
        yield "decoder.directions", (2, stream)
    if spec.norm_place == "pre":
        yield from _norm(spec, f"{side}.norm")
    for index in range(spec.layers(side)):
        layer = f"{side}.layers.{index}"
        if spec.mixer(side) == "recurrent":
            yield from _recurrence(spec, f"{layer}.source_attention")
        else:
            yield from _ssru(spec, f"{layer}.ssru") if spec.mixer(side) == "ssru" else _own(spec, side, layer)
            yield from _source_attention(spec, f"{layer}.source_attention") if side == "decoder" else ()
        if spec.has_feed_forward(side):
            yield from _feed_forward(spec, f"{layer}.feed_forward")


def _feed_forward(spec: Spec, block: str) -> Shapes:
    stream = Stream(spec.width)
    yield from _norm(spec, f"{block}.norm")
    for part in ("up", "multiplier") if spec.gated_feed_forward else ("up",):
        yield from _linear(spec, f"{block}.{part}", spec.feed_forward_width, stream)
    yield from _linear(spec, f"{block}.down", stream, spec.feed_forward_width)


def _attention(spec: Spec, block: str) -> Shapes:
    stream, inner = Stream(spec.width), spec.heads * spec.head_width
    yield from _norm(spec, f"{block}.norm")
    for part in ("query", "key", "value"):
        yield from _linear(spec, f"{block}.{part}", inner, stream)
    yield from _linear(spec, f"{block}.output", stream, inner)


def _own(spec: Spec, side: Side, layer: str) -> Shapes:
    inner = spec.heads * spec.head_width
    yield from _attention(spec, f"{layer}.attention")
    if side == "decoder" and spec.future_attention:
        yield f"{layer}.attention.fusion.weight", (2 * inner, 2 * inner)
        yield f"{layer}.attention.fusion.bias", (2 * inner,)


def _ssru(spec: Spec, block: str) -> Shapes:
    stream = Stream(spec.width)
    yield from _norm(spec, f"{block}.norm")
    yield f"{block}.candidate.weight", (stream, stream)
    yield from _linear(spec, f"{block}.forget", stream, stream)


def _source_attention(spec: Spec, block: str) -> Shapes:
    stream, inner = Stream(spec.width), spec.heads * spec.head_width
    yield from _attention(spec, block)
    if spec.context_gate:
        yield from _linear(spec, f"{block}.gate_target", stream, stream)
        yield f"{block}.gate_context.weight", (stream, inner)


def _recurrence(spec: Spec, block: str) -> Shapes:
    stream, state, inner = Stream(spec.width), spec.width, spec.heads * spec.head_width
    parts = (3 + spec.context_gate) * state  # Reset, update, candidate and the context gate.
    yield from _attention(spec, block)
    yield from _linear(spec, f"{block}.word", parts, stream)
    yield f"{block}.state.weight", (parts, state)
    yield f"{block}.context.weight", (parts, inner)
    yield f"{block}.state_query.weight", (inner, state)
    yield f"{block}.state_output.weight", (stream, state)
    if spec.direct_output:
        yield f"{block}.word_output.weight", (stream, stream)


def _norm(spec: Spec, name: str) -> Shapes:
    yield f"{name}.weight", (Stream(spec.width),)
    if spec.norm == "layer":
        yield f"{name}.bias", (Stream(spec.width),)


def _linear(spec: Spec, name: str, outputs: int, inputs: int) -> Shapes:
    yield f"{name}.weight", (outputs, inputs)
    if spec.biases:
        yield f"{name}.bias", (outputs,)
