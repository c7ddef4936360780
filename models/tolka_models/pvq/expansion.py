"""From the weights of PVQ to the dense table that they stand for. tolka_models.spec has the equations."""

import numpy as np

from tolka_models.shapes import LEVELS
from tolka_models.spec import Array, Spec, Weights

MIDDLE = (LEVELS - 1) / 2


def dense_tables(spec: Spec, weights: Weights) -> tuple[Array, Array]:
    """The embedding and the output table, each [V, D] and unscaled."""
    if spec.residual:
        table = weights["pvq.centres"][weights["pvq.codes"]] + exclusive_part(weights) @ weights["pvq.level_basis"]
        table += block_part(weights) @ weights["pvq.block_basis"]
        return table[-spec.vocab_size :], table[: spec.vocab_size]
    if spec.compact:
        shared = weights["pvq.codebook"][np.arange(spec.compact.blocks), weights["pvq.codes"]]
        table = np.hstack([shared.reshape(spec.vocab_size, -1), weights["pvq.exclusive"]])
        return table, table
    return weights["embedding.weight"], weights["embedding.weight" if spec.tied_output else "output.weight"]


def exclusive_part(weights: Weights) -> Array:
    """[rows, X] of residual PVQ."""
    return np.asarray((weights["pvq.levels"] - np.float32(MIDDLE)) * weights["pvq.level_scales"][:, None])


def block_part(weights: Weights) -> Array:
    """[rows, blocks · BLOCK_WIDTH] of residual PVQ."""
    codes = weights["pvq.block_codes"]
    return np.asarray(
        weights["pvq.block_codebook"][codes].reshape(len(codes), -1) * weights["pvq.block_scales"][:, None]
    )


def lookup_bias(spec: Spec, weights: Weights) -> Array:
    """[V]: each word's logit in the mean state. Residual PVQ scores a state's difference from that."""
    return np.asarray(weights["output_bias"] + dense_tables(spec, weights)[1] @ weights["pvq.mean"] * spec.output_scale)
