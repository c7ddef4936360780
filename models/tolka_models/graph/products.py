"""Matrix products and table lookups, in float32, float16 or int8. Their results are always float32."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import numpy_helper

from tolka_models.graph.nodes import FLOAT, FLOAT16, UINT8, Nodes, Operand
from tolka_models.graph.plan import SMALLEST_SCALE
from tolka_models.quantize import quantize_matrix, quantize_table
from tolka_models.spec import Array

CONTRIBUTED = "com.microsoft"  # The domain of ONNX Runtime's own operators.


@dataclass(frozen=True)
class Rows:
    """Activations ready for a product: (values − zero) · step · scale, with `scale` [R, 1]. In float32, just values."""

    values: str
    scale: str = ""
    zero: int = 0
    step: float = 1.0


class FloatProducts:
    element = FLOAT  # Of what `narrowed` gives.

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.op = nodes.op
        self.unbounded = self  # For values that may pass float16's range.

    def narrowed(self, values: str) -> str:
        """Values as attention multiplies and caches them."""
        return values

    def widened(self, values: str) -> str:
        return values

    def table(self, table: Array) -> tuple[Array, Array]:
        """A table's stored values, and the scale of each row."""
        return table, np.ones(len(table), np.float32)

    def lookup(self, table: Array, ids: str, factor: float = 1.0) -> str:
        values, scales = self.table(table)
        rows = self.op("Cast", self.op("Gather", values, ids), to=FLOAT)
        return self.op("Mul", rows, self.op("Gather", scales[:, None] * np.float32(factor), ids))

    def rows(self, values: str, peak: float | None = None) -> Rows:
        """`peak` is their usual largest size, if that is known."""
        return Rows(values)

    def linear(self, rows: Rows, matrix: Array, bias: Array | None = None) -> str:
        """rows · matrixᵀ + bias."""
        product = self._product(rows, matrix)
        return product if bias is None else self.op("Add", product, bias)

    def relu(self, rows: Rows, matrix: Array, bias: Array | None, peak: float | None = None) -> Rows:
        """relu(rows · matrixᵀ + bias), ready for the next product."""
        return Rows(self.op("Relu", self.linear(rows, matrix, bias)))

    def unscaled(self, rows: Rows, matrix: Array) -> tuple[str, str, Array]:
        """rows · matrixᵀ as three factors: a product [R, outputs], row scales [R, 1] and column scales."""
        first = self.op("Slice", rows.values, [0], [1], [1])
        one = numpy_helper.from_array(np.ones(1, np.float32))
        ones = self.op("ConstantOfShape", self.op("Shape", first), value=one)
        return self._product(rows, matrix), ones, np.ones(len(matrix), np.float32)

    def _product(self, rows: Rows, matrix: Array) -> str:
        return self.op("MatMul", rows.values, matrix.T)


class Float16Products(FloatProducts):
    """The residual stream, norms and softmaxes stay in float32."""

    element = FLOAT16

    def __init__(self, nodes: Nodes) -> None:
        super().__init__(nodes)
        self.unbounded = FloatProducts(nodes)

    def narrowed(self, values: str) -> str:
        return self.op("Cast", values, to=FLOAT16)

    def widened(self, values: str) -> str:
        return self.op("Cast", values, to=FLOAT)

    def table(self, table: Array) -> tuple[Array, Array]:
        return super().table(table.astype(np.float16))

    def _product(self, rows: Rows, matrix: Array) -> str:
        return self.widened(self.op("MatMul", self.narrowed(rows.values), matrix.T.astype(np.float16)))


class Int8Products(FloatProducts):
    """uint8 activations by int8 weights.

    Each row has its own scale, or all have a fixed one, and sums are exact integers, so no row's result depends on its
    batch. With `fused`, ONNX Runtime's own operators stand for several standard ones. Those that add a bias or round
    their result need a fixed scale.
    """

    def __init__(self, nodes: Nodes, fused: bool) -> None:
        super().__init__(nodes)
        self.fused = fused

    def table(self, table: Array) -> tuple[Array, Array]:
        return quantize_table(table)

    def rows(self, values: str, peak: float | None = None) -> Rows:
        if peak and self.fused:
            return Rows(self._bytes("QuantizeLinear", values, peak / 127, np.uint8(128)), zero=128, step=peak / 127)
        return self._quantize(values, self.op("Abs", values), steps=127, zero=128)

    def linear(self, rows: Rows, matrix: Array, bias: Array | None = None) -> str:
        if self.fused and not rows.scale and bias is not None:
            return self._fused_product(rows, matrix, bias)
        return super().linear(rows, matrix, bias)

    def relu(self, rows: Rows, matrix: Array, bias: Array | None, peak: float | None = None) -> Rows:
        """Saturating at zero is the ReLU."""
        if peak and self.fused and not rows.scale:
            (values, scales), step = quantize_matrix(matrix), peak / 127
            sums = np.zeros(len(matrix)) if bias is None else np.rint(bias / scales / rows.step)
            inputs = (rows.values, rows.step, np.uint8(rows.zero), values.T, scales, np.zeros(len(scales), np.int8))
            outputs = (sums.clip(-(2**30), 2**30).astype(np.int32), step, np.uint8(0))
            return Rows(self._bytes("QGemm", *inputs, *outputs, domain=CONTRIBUTED), step=step)
        # Without a bias, the row scale passes through it untouched.
        passes = bias is None and rows.scale
        hidden = self.linear(Rows(rows.values, zero=rows.zero) if passes else rows, matrix, bias)
        result = self._quantize(hidden, hidden, steps=255, zero=0)
        return Rows(result.values, self.op("Mul", result.scale, rows.scale)) if passes else result

    def unscaled(self, rows: Rows, matrix: Array) -> tuple[str, str, Array]:
        values, scales = quantize_matrix(matrix)
        return self.op("MatMulInteger", rows.values, values.T, np.uint8(rows.zero)), rows.scale, scales

    def _product(self, rows: Rows, matrix: Array) -> str:
        if self.fused:
            return self._fused_product(rows, matrix)
        sums, _, scales = self.unscaled(rows, matrix)
        product = self.op("Mul", self.op("Cast", sums, to=FLOAT), scales)
        return self.op("Mul", product, rows.scale) if rows.scale else product

    def _fused_product(self, rows: Rows, matrix: Array, bias: Array | None = None) -> str:
        values, scales = quantize_matrix(matrix)
        operands = (rows.values, values.T, rows.scale or rows.step, scales, np.uint8(rows.zero))
        added: list[Operand] = [] if bias is None else ["", bias]
        return self.op("MatMulIntegerToFloat", *operands, *added, domain=CONTRIBUTED)

    def _bytes(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.nodes.declare(self.op(kind, *operands, **attributes), UINT8, None, None)

    def _quantize(self, values: str, sizes: str, steps: int, zero: int) -> Rows:
        peak = self.op("ReduceMax", sizes, axes=[1], keepdims=0)
        scale = self.op("Clip", self.op("Mul", peak, 1 / steps), SMALLEST_SCALE)
        fill = numpy_helper.from_array(np.array([zero], np.uint8))
        zeros = [self.op("ConstantOfShape", self.op("Shape", scale), value=fill)] if zero else []
        quantized = self._bytes("QuantizeLinear", values, scale, *zeros, axis=0)
        return Rows(quantized, self.op("Unsqueeze", scale, [1]), zero)
