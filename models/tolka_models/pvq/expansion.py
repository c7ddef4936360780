"""From the weights of PVQ to the dense table that they stand for. tolka_models.spec has the equations."""

import numpy as np

from tolka_models.shapes import LEVELS
from tolka_models.spec import Array, Spec, Weights

MIDDLE = (LEVELS - 1) / 2


def dense_tables(spec: Spec, weights: Weights) -> tuple[Array, Array]:
    """The embedding and the output table, each [V, D] and unscaled."""
    if spec.residual:
        table = residual_rows(weights)
        return table[-spec.vocab_size :], table[: spec.vocab_size]
    if spec.compact:
        shared = weights["pvq.codebook"][np.arange(spec.compact.blocks), weights["pvq.codes"]]
        table = np.hstack([shared.reshape(spec.vocab_size, -1), weights["pvq.exclusive"]])
        return table, table
    return weights["embedding.weight"], weights["embedding.weight" if spec.tied_output else "output.weight"]


def residual_rows(weights: Weights, rows: Array | slice = slice(None)) -> Array:
    """[rows, D]."""
    codes = weights["pvq.block_codes"][rows]
    blocks = weights["pvq.block_codebook"][codes].reshape(len(codes), len(weights["pvq.block_basis"]))
    table: Array = blocks @ weights["pvq.block_basis"] * weights["pvq.block_scales"][rows, None]
    table += exclusive_part(weights, rows) @ weights["pvq.level_basis"]
    table += weights["pvq.centres"][weights["pvq.codes"][rows]]
    return table


def exclusive_part(weights: Weights, rows: Array | slice = slice(None)) -> Array:
    """[rows, X] of residual PVQ."""
    return np.asarray((weights["pvq.levels"][rows] - np.float32(MIDDLE)) * weights["pvq.level_scales"][rows, None])


def lookup_codes(weights: Weights) -> Array:
    """Each row's cluster in residual PVQ."""
    return np.asarray(weights["pvq.parents"][weights["pvq.codes"]])


def lookup_bias(spec: Spec, weights: Weights) -> Array:
    """[V]: each word's logit in the mean state. Residual PVQ scores a state's difference from that."""
    return np.asarray(weights["output_bias"] + dense_tables(spec, weights)[1] @ weights["pvq.mean"] * spec.output_scale)
