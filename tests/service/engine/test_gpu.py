"""The graphs for CUDA. The tests that need a GPU skip without one."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from tests.support.architectures import OPTIONS, RESCORED, SOURCES, TOLERANCES, targets_for
from tests.support.samples import SENTENCES
from tests.support.tiny import forced_steps, network_log_probs, tiny_model
from tolka import Translator
from tolka.engine.graphs import Graphs, choose_device
from tolka_models.graph.export import export

needs_gpu = pytest.mark.skipif(choose_device("auto") != "cuda", reason="There is no GPU")

FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16}
NUMBERS = FLOATS | {TensorProto.INT32, TensorProto.INT64}
MOVERS = (
    "Cast Concat ConstantOfShape Gather GatherElements Identity Reshape ScatterElements ScatterND Shape Slice Split"
)
# The types of each operator's data at opset 17, by ONNX Runtime's docs/OperatorKernels.md (commit 008eeb96).
CUDA_KERNELS = {
    operator: types
    for operators, types in (
        (f"{MOVERS} Squeeze Transpose Unsqueeze", NUMBERS | {TensorProto.BOOL}),
        ("Add Div Equal Greater Less Max Min Mul Pow ReduceMax ReduceSum Sub TopK Where", NUMBERS),
        ("Erf LayerNormalization MatMul ReduceLogSumExp ReduceMean Relu Sigmoid Softmax Sqrt Sum Tanh", FLOATS),
        ("Range", NUMBERS - {TensorProto.FLOAT16}),
    )
    for operator in operators.split()
}


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_cuda_has_a_kernel_for_every_node(options, precision, tmp_path):
    export(tiny_model(**{"pvq": RESCORED} | options), "whole", precision, tmp_path)
    for side in ("encoder", "decoder"):
        graph = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / f"{side}.onnx"), check_type=True).graph
        types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info)}
        types |= {value.name: value.type.tensor_type.elem_type for value in graph.output}
        types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
        used = {(node.op_type, types[node.input[node.op_type == "Where"]]) for node in graph.node}
        assert {(operator, kind) for operator, kind in used if kind not in CUDA_KERNELS.get(operator, ())} == set()


def test_float16_survives_a_stream_past_its_range(tmp_path):
    """ONNX's reference computes in true float16, where the CPU provider would widen it."""
    model, caches = tiny_model(**OPTIONS["t5"]), {}
    model.weights["encoder.layers.0.feed_forward.up.weight"][:] *= 100
    model.weights["encoder.layers.0.feed_forward.down.weight"][:] *= 10_000
    for precision in ("float32", "float16"):
        (folder := tmp_path / precision).mkdir()
        export(model, "whole", precision, folder)
        inputs = {"tokens": np.int32(SOURCES[1]), "positions": np.arange(7, dtype=np.int32), "slots": np.arange(7)}
        inputs |= {f"cache_{layer}": np.zeros((7, 64), precision) for layer in range(2)}
        values = ReferenceEvaluator(onnx.load(folder / "encoder.onnx")).run(None, inputs, intermediate=True)
        assert max(np.max(value) for name, value in values.items() if name.startswith("Add")) > 65504
        caches[precision] = values["new_cache_1"]
    assert caches["float16"].dtype == np.float16
    np.testing.assert_allclose(caches["float16"], caches["float32"], atol=0.02)


@needs_gpu
@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_steps_on_a_gpu_equal_the_network(options, precision, tmp_path):
    model, targets = tiny_model(**options), targets_for(options)
    export(model, "whole", precision, tmp_path)
    expected = network_log_probs(model, SOURCES, targets)
    for i, position, words, log_probs in forced_steps(Graphs(tmp_path, "cuda"), SOURCES, targets):
        # CUDA multiplies float32 as TF32, which has float16's digits.
        np.testing.assert_allclose(log_probs, expected[i, position, words], atol=TOLERANCES["float16"])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_the_default_model_translates_in_float16(device):
    with Translator(workers=1, device=device, precision="float16", cache_tokens=1024) as translator:
        results = translator.translate(["The house is wonderful.", SENTENCES[0]], "en", "de")
    assert [result.text for result in results] == ["Das Haus ist wunderbar.", "Guten Morgen."]
