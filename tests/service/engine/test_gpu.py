"""The graphs for GPUs. WebGPU runs them on Chromium's software driver if there is no GPU; CUDA's tests then skip."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from tests.support.architectures import OPTIONS, RESCORED, SOURCES, TOLERANCES, targets_for
from tests.support.samples import PAIRS, SENTENCES
from tests.support.tiny import forced_steps, network_log_probs, search_all, tiny_model
from tolka import DeviceError, EngineError, Translator
from tolka.engine import devices
from tolka.engine.devices import choose_device
from tolka.engine.graphs import Graphs
from tolka.engine.search import Task
from tolka_models.graph.export import export

SOFTWARE_DRIVER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")

FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16}
NUMBERS = FLOATS | {TensorProto.INT32, TensorProto.INT64}
MOVERS = "Concat ConstantOfShape Flatten GatherElements Identity Reshape ScatterElements ScatterND Shape"
# The types of each operator's data at opset 17, by ONNX Runtime's docs/OperatorKernels.md (commit 008eeb96).
CUDA_KERNELS = {
    operator: types
    for operators, types in (
        (f"{MOVERS} Slice Split Squeeze Transpose Unsqueeze", NUMBERS | {TensorProto.BOOL}),
        ("Add Div Equal Greater Less Max Min Mul Pow ReduceMax ReduceSum Sub TopK Where", NUMBERS),
        ("Erf LayerNormalization MatMul ReduceLogSumExp ReduceMean Relu Sigmoid Softmax Sqrt Tanh", FLOATS),
        ("Range", NUMBERS - {TensorProto.FLOAT16}),
        ("Cast Gather", NUMBERS | {TensorProto.BOOL, TensorProto.UINT8}),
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
        inputs |= dict.fromkeys(("members", "sources"), inputs["positions"][None])
        inputs |= {"places": inputs["positions"], "lengths": np.int32([7])}
        inputs |= {f"cache_{layer}": np.zeros((7, 64), precision) for layer in range(2)}
        values = ReferenceEvaluator(onnx.load(folder / "encoder.onnx")).run(None, inputs, intermediate=True)
        assert max(np.max(value) for name, value in values.items() if name.startswith("Add")) > 65504
        caches[precision] = values["new_cache_1"]
    assert caches["float16"].dtype == np.float16
    np.testing.assert_allclose(caches["float16"], caches["float32"], atol=0.02)


@pytest.fixture(scope="module", params=["webgpu", "cuda"])
def gpu(request):
    with pytest.MonkeyPatch.context() as patch:
        if SOFTWARE_DRIVER.exists() and "VK_ICD_FILENAMES" not in os.environ:
            patch.setenv("VK_ICD_FILENAMES", str(SOFTWARE_DRIVER))
            patch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
        try:
            yield choose_device(request.param)
        except DeviceError as error:
            if request.param == "webgpu" and SOFTWARE_DRIVER.exists():
                raise
            pytest.skip(str(error))


@pytest.fixture
def profiled(monkeypatch, tmp_path):
    """Gives the nodes that a session has run: each one's operator, provider and bytes of output."""

    def options(make=ort.SessionOptions):
        made = make()
        made.enable_profiling, made.profile_file_prefix = True, str(tmp_path / f"profile-{id(made)}")
        return made

    def nodes(session):
        events = [
            each["args"] for each in json.loads(Path(session.end_profiling()).read_text()) if each["cat"] == "Node"
        ]
        return [
            (each["op_name"], each["provider"], int(each["output_size"])) for each in events if "output_size" in each
        ]

    monkeypatch.setattr(ort, "SessionOptions", options)
    return nodes


@pytest.fixture(scope="module", params=["float32", "float16"])
def gpu_precision(request, gpu, tiny_bundle):
    try:
        Translator(tiny_bundle, device=gpu, precision=request.param, cache_tokens=64).close()
    except EngineError as error:
        if "requires f16" not in str(error):
            raise
        pytest.skip("This driver has no float16")
    return request.param


ALL_RESCORED = {"pvq": RESCORED.model_copy(update={"candidates": 80})}  # So that it equals the network.


@pytest.mark.parametrize("options", [*OPTIONS.values(), ALL_RESCORED], ids=[*OPTIONS, "rescored"])
def test_steps_on_a_gpu_equal_the_network_and_stay_there(gpu, options, gpu_precision, tmp_path, profiled):
    model, targets = tiny_model(**options), targets_for(options)
    export(model, "whole", gpu_precision, tmp_path)
    expected, graphs = network_log_probs(model, SOURCES, targets), Graphs(tmp_path, gpu)
    for i, position, words, log_probs in forced_steps(graphs, SOURCES, targets):
        np.testing.assert_allclose(log_probs, expected[i, position, words], atol=TOLERANCES["float16"])
    nodes = profiled(graphs.sessions["decoder.onnx"])
    assert {provider for kind, provider, _ in nodes if kind in ("MatMul", "ScatterND")} == {devices.PROVIDERS[gpu]}
    on_host = [size for kind, provider, size in nodes if "CPU" in provider or kind == "MemcpyToHost"]
    assert max(on_host, default=0) <= len(targets) * graphs.plan.shortlist * 8


def work(profiled, folder, sentences, side):
    """The largest value that one side's graph makes, for so many sources of 256 tokens at a beam of 4."""
    graphs = Graphs(folder, "cpu")
    search_all(graphs, [Task((5,) * 256, 2, beam=4)] * sentences)
    return max(size for kind, _, size in profiled(graphs.sessions[f"{side}.onnx"]) if kind != "ScatterND")


def test_the_encoder_is_linear_in_the_batch_and_a_step_copies_no_source(profiled, tmp_path):
    export(tiny_model(**OPTIONS["t5"]), "whole", "float32", tmp_path)
    assert work(profiled, tmp_path, 8, "encoder") <= 4 * work(profiled, tmp_path, 2, "encoder")
    assert work(profiled, tmp_path, 8, "decoder") < 8 * 256 * 32 * 4  # The bytes of one layer's source keys.


def test_a_gpu_translates_as_the_cpu_does(gpu, checkpoint):
    texts, folder = list(PAIRS), checkpoint("marian")[0]
    with Translator(folder, device=gpu, cache_tokens=2048) as translator:
        assert [result.text for result in translator.translate(texts, "de", "en")] == list(PAIRS.values())


def test_the_default_model_translates_in_float16():
    with Translator(workers=1, device="cpu", precision="float16", cache_tokens=1024) as translator:
        results = translator.translate(["The house is wonderful.", SENTENCES[0]], "en", "de")
    assert [result.text for result in results] == ["Das Haus ist wunderbar.", "Guten Morgen."]


def test_a_device_whose_kernels_fail_is_not_chosen_and_nothing_is_printed(monkeypatch, capsys):
    def no_kernel(*arguments):
        raise RuntimeError("no kernel image is available for execution on the device")

    monkeypatch.setitem(devices.PROVIDERS, "cuda", "CPUExecutionProvider")
    devices._load_cuda.cache_clear()
    monkeypatch.setattr(ort, "preload_dlls", lambda: print("Loading"))
    assert choose_device("auto") == "cuda"
    monkeypatch.setattr(ort.InferenceSession, "run", no_kernel)
    assert choose_device("auto") == "cpu" and capsys.readouterr().out == ""
