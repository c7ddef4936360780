"""Cut graphs as ONNX Runtime holds them in memory, so that loading maps their weights and processes share them."""

import tempfile
from pathlib import Path

import onnxruntime as ort

from tolka_models.graph.nodes import DATA, PAGE
from tolka_models.graph.plan import ERRORS_ONLY


def pack(folder: Path) -> None:
    """Optimise each graph, and give it a file with its weights both plain and packed for this processor.

    On another kind of processor, ONNX Runtime sees that the packed ones do not match, and packs its own.
    """
    ort.disable_telemetry_events()
    with tempfile.TemporaryDirectory(dir=folder) as name:
        for path in folder.glob("*.onnx"):
            options = ort.SessionOptions()
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
            options.optimized_model_filepath = str(Path(name, path.name))
            options.intra_op_num_threads, options.log_severity_level = 1, ERRORS_ONLY
            for key, value in {
                "optimized_model_external_initializers_file_name": f"{path.stem}.{DATA}",
                "optimized_model_external_initializers_min_size_in_bytes": str(PAGE + 1),
                "save_external_prepacked_constant_initializers": "1",
            }.items():
                options.add_session_config_entry(f"session.{key}", value)
            ort.InferenceSession(path, options, ["CPUExecutionProvider"])
        for path in Path(name).iterdir():
            path.replace(folder / path.name)
    (folder / DATA).unlink(missing_ok=True)
