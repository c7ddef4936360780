"""Residual PVQ: quantize what a fitted lookup-softmax leaves over, so that the dense table can go."""

import numpy as np

from tolka_models.bundle import Model
from tolka_models.languages import language_pairs
from tolka_models.pvq.clustering import centroids, kmeans, nearest
from tolka_models.pvq.expansion import MIDDLE, dense_tables, exclusive_part, lookup_bias, lookup_codes, residual_rows
from tolka_models.pvq.shortlist import Tables
from tolka_models.shapes import BLOCK_CODES, BLOCK_WIDTH, LEVELS
from tolka_models.spec import Array, RescoredPVQ, ResidualPVQ, Spec

SIZE = 0.548  # Of the dense int8 table, with its scales.
ROW_BYTES = 24  # Besides a row's codes: its centre, two scales, its bias, and the indices between word and column.
STEP = 0.335  # Between 16 levels, for the least error on a standard normal distribution (Max 1960).
INPUT_SHARE = 0.05  # How much an error counts in every direction, since the table is an input too. States count 1.
GAINS = (0.7, 1.5)
COMMON = 64  # One row in so many is exact.
TINY = np.float32(1e-20)


def usual_residual(spec: Spec, lookup: RescoredPVQ, size: float = SIZE) -> ResidualPVQ | None:
    """With as many blocks as `size` has room for, unless those are too few.

    The graphs hold, in int8, the clusters' centres twice and each basis three times: to score, and to embed each side.
    """
    rows = spec.table_rows
    fixed = 2 * lookup.clusters + rows // COMMON + 3 * lookup.exclusive_dims
    room = rows * (size * (spec.width + 4) - lookup.exclusive_dims / 2 - ROW_BYTES) - fixed * spec.width
    blocks = int(room / (rows + 3 * BLOCK_WIDTH * spec.width)) // 4 * 4
    sizes = lookup.model_dump(exclude={"mode"}) | {"blocks": blocks, "common": rows // COMMON}
    return ResidualPVQ(**sizes) if blocks * BLOCK_WIDTH >= 0.7 * spec.width else None


def with_residual(model: Model, lookup: Tables, states: Array, frequencies: Array, pvq: ResidualPVQ) -> Model:
    """A dense model with residual PVQ in place of its tables. `lookup` was fitted to these states and frequencies.

    Distances are measured after whitening by the states' covariance, so that they are errors of logits.
    """
    spec, mean = model.description.spec, states.mean(0)
    embedding, output = dense_tables(spec, model.weights)
    table = output if spec.tied_output else np.vstack([output, embedding])
    variances, axes = np.linalg.eigh(np.cov(states.T))
    spread = np.sqrt(variances.clip(0) / variances.mean() + INPUT_SHARE)
    whiten, unwhiten = (axes * spread).astype(np.float32), (axes / spread).T.astype(np.float32)

    centres, basis = lookup.codebook / spec.output_scale, lookup.basis * lookup.exclusive.std(0)[:, None]
    basis /= spec.output_scale
    left, white_centres, white_basis = table @ whiten, centres @ whiten, basis @ whiten
    to_exclusive = np.linalg.pinv(white_basis)
    codes = nearest(left, white_centres)  # For the rows that are only read.
    codes[model.writable_words()] = lookup.codes
    left -= white_centres[codes]
    exclusive = left @ to_exclusive
    steps = _sizes(exclusive) * np.float32(STEP)
    levels = np.rint(exclusive / steps[:, None] + MIDDLE).clip(0, LEVELS - 1).astype(np.uint8)
    fitted = {"pvq.codes": codes, "pvq.centres": centres, "pvq.mean": mean}
    fitted |= {"pvq.levels": levels, "pvq.level_scales": steps, "pvq.level_basis": basis}
    left -= exclusive_part(fitted) @ white_basis
    fitted |= _blocks(left, pvq.blocks, unwhiten)

    spec, common = spec.changed(pvq=pvq, output_bias=True), np.argsort(-_uses(model, frequencies))[: pvq.common]
    own = table[common] - residual_rows(fitted, common) + centres[codes[common]]
    parents = np.append(np.arange(len(centres)), codes[common]).astype(np.int32)
    codes[common] = np.arange(len(centres), len(parents))
    fitted |= {"pvq.codes": codes.astype(np.min_scalar_type(len(parents))), "pvq.parents": parents}
    fitted["pvq.centres"] = np.vstack([centres, own])
    error = output @ mean - dense_tables(spec, fitted)[1] @ mean  # So that the mean state keeps its logits.
    weights = {**model.weights, **fitted, "output_bias": model.output_bias() + error * spec.output_scale}
    return model.changed(spec, weights)


def lookup_of(model: Model) -> Tables:
    """The lookup-softmax within residual PVQ, over the words that may be written."""
    spec, weights, words = model.description.spec, model.weights, model.writable_words()
    centres, basis = (weights[name] * spec.output_scale for name in ("pvq.centres", "pvq.level_basis"))
    tables = Tables(
        lookup_codes(weights)[words], centres, basis, exclusive_part(weights)[words], np.zeros(1, np.float32)
    )
    return tables.exact_at(weights["pvq.mean"], lookup_bias(spec, weights)[words])


def _uses(model: Model, frequencies: Array) -> Array:
    """How often each row is read or written. The tokens that frame every sentence come first."""
    description, tokenizer = model.description, model.tokenizer()
    written, read = np.zeros((2, description.spec.vocab_size))
    written[model.writable_words()] = frequencies / frequencies.sum()
    pieces, chances = tokenizer.piece_chances()
    np.add.at(read, tokenizer.ids(pieces), chances)
    for languages in language_pairs(description.targets()):
        pair = description.pair(*languages)
        read[[*tokenizer.source([], pair), *pair.opening, tokenizer.special.start]] = 1
    return written + read if description.spec.tied_output else np.append(written, written + read)


def _blocks(rows: Array, count: int, unwhiten: Array) -> dict[str, Array]:
    """Each block quantizes the principal directions in which most is still left, so some are quantized again.

    Scaled by its own size and by each direction's, what is left is close to normal, so all blocks share a codebook.
    """
    sizes, codebook = _sizes(rows), _normal_codebook()
    rows /= sizes[:, None]
    axes = np.linalg.eigh(rows.T @ rows)[1]
    left = axes.T @ rows.T  # [D, rows]
    variances, codes, basis = np.square(left).mean(1), [], []
    for _ in range(count):
        chosen = variances.argsort()[-BLOCK_WIDTH:]
        deviations = np.sqrt(variances[chosen, None]) + TINY
        codes.append(nearest((left[chosen] / deviations).T, codebook).astype(np.uint8))
        left[chosen] -= codebook[codes[-1]].T * deviations
        variances[chosen] = np.square(left[chosen]).mean(1)
        basis.append(axes.T[chosen] * deviations)
    # A nearest code is shorter than its row, which would lower a word's logit just where it is likeliest.
    kept = 1 - np.einsum("rd,dr->r", rows @ axes, left) / len(left)
    return {
        "pvq.block_codes": np.stack(codes, 1),
        "pvq.block_codebook": codebook,
        "pvq.block_scales": sizes / kept.clip(1 / GAINS[1], 1 / GAINS[0]),
        "pvq.block_basis": np.concatenate(basis) @ unwhiten,
    }


def _sizes(rows: Array) -> Array:
    """Each row's root mean square."""
    return np.asarray(np.sqrt(np.einsum("rd,rd->r", rows, rows) / rows.shape[1]) + TINY)


def _normal_codebook() -> Array:
    points = np.random.default_rng(0).standard_normal((100 * BLOCK_CODES, BLOCK_WIDTH), np.float32)
    weights = np.ones(len(points), np.float32)
    return centroids(points, weights, kmeans(points, weights, points[:BLOCK_CODES], 25, balanced=False), BLOCK_CODES)
