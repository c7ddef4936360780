"""A small graph that shows whether a device can run the kernels of whole graphs."""

from pathlib import Path

import numpy as np

from tolka_models.graph.nodes import INT64, Nodes
from tolka_models.spec import Array

WIDTH = 16


def write_probe(folder: Path) -> tuple[Path, dict[str, Array]]:
    """Its file and its inputs. It has products, norms, reductions, a softmax, a cache and a choice of the best."""
    nodes, rng = Nodes(folder), np.random.default_rng(0)
    op, (rows, matrix) = nodes.op, rng.normal(0, 0.5, (2, WIDTH, WIDTH)).astype(np.float32)
    slots = nodes.declare("slots", INT64, WIDTH)
    x = op("LayerNormalization", op("MatMul", "rows", matrix), matrix[0], matrix[1])
    x = op("Gather", op("ScatterND", "rows", op("Unsqueeze", slots, [1]), x), slots)
    x = op("MatMul", op("Softmax", op("MatMul", x, op("Transpose", x))), op("Sigmoid", x))
    best, _ = nodes.multi("TopK", ["best", "columns"], op("Sub", x, op("ReduceMean", x, axes=[1])), [4])
    result = op("Sub", best, op("ReduceLogSumExp", x, axes=[1]))
    nodes.save("probe.onnx", nodes.take(), [result])
    return folder / "probe.onnx", {"rows": rows, "slots": rng.permutation(WIDTH).astype(np.int64)}
