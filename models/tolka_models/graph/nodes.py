"""A thin way to write ONNX nodes and save them, with all weights in one shared file."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tolka_models.spec import Array

DATA = "weights.bin"
PAGE = 4096
FLOAT, FLOAT16 = TensorProto.FLOAT, TensorProto.FLOAT16
UINT8, INT32, INT64 = TensorProto.UINT8, TensorProto.INT32, TensorProto.INT64

Operand = str | Array | np.generic | float | list[int]
Signature = tuple[int, Sequence[int | str | None]]


class Nodes:
    """The nodes written so far. Values are known by name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.written: list[onnx.NodeProto] = []
        self._constants: dict[str, TensorProto] = {}
        self._signatures: dict[str, Signature] = {}
        self._fed: dict[str, str] = {}
        self._names = 0

    def name(self, hint: str) -> str:
        self._names += 1
        return f"{hint}_{self._names}"

    def declare(self, name: str, element: int, *shape: int | str | None) -> str:
        """Give a graph input or output its type. Undeclared ones are float32 matrices."""
        self._signatures[name] = (element, shape)
        return name

    def feed(self, name: str, array: Array) -> None:
        """Wherever `array` is an operand, read the graph input `name` instead."""
        self._fed[_digest(array)] = self.declare(name, helper.np_dtype_to_tensor_dtype(array.dtype), *array.shape)

    def op(self, kind: str, *operands: Operand, to_name: str = "", **attributes: Any) -> str:
        """Add a node with one result. Floats become float32 constants, and lists int64 ones."""
        return self.multi(kind, [to_name or self.name(kind)], *operands, **attributes)[0]

    def multi(self, kind: str, results: list[str], *operands: Operand, **attributes: Any) -> list[str]:
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        self.written.append(helper.make_node(kind, inputs, results, name=results[0], **attributes))
        return results

    def take(self) -> list[onnx.NodeProto]:
        """Remove and return the nodes written since the last call."""
        nodes, self.written = self.written, []
        return nodes

    def needs(self, nodes: Sequence[onnx.NodeProto]) -> tuple[str, ...]:
        """The values that `nodes` read from outside."""
        made = {name for node in nodes for name in node.output}
        return tuple(name for name in _reads(nodes) if name not in made and name not in self._constants)

    def save(self, file: str, nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> None:
        def info(name: str) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, *self._signatures.get(name, (FLOAT, (None, None))))

        constants = [self._constants[name] for name in _reads(nodes) if name in self._constants]
        graph = helper.make_graph(nodes, file, [*map(info, self.needs(nodes))], [*map(info, outputs)], constants)
        opsets = [helper.make_opsetid("", 17)]
        opsets += [helper.make_opsetid(domain, 1) for domain in {node.domain for node in nodes} - {""}]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9, producer_name="tolka")
        onnx.save(model, self.folder / file)

    def _constant(self, value: Array | np.generic | float | list[int]) -> str:
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        if (name := _digest(array)) in self._fed:
            return self._fed[name]
        if name not in self._constants:
            small = array.nbytes <= PAGE
            self._constants[name] = numpy_helper.from_array(array, name) if small else self._append(name, array)
        return name

    def _append(self, name: str, array: Array) -> TensorProto:
        """Put an array in the shared file, on a page boundary so that it can be memory-mapped."""
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=element, data_location=TensorProto.EXTERNAL)
        with (self.folder / DATA).open("ab") as file:
            file.write(bytes(-file.tell() % PAGE))
            for key, value in {"location": DATA, "offset": file.tell(), "length": array.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(array.tobytes())
        return tensor


def _digest(array: Array) -> str:
    return "constant_" + hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()[:16]


def _reads(nodes: Sequence[onnx.NodeProto]) -> Iterable[str]:
    return dict.fromkeys(name for node in nodes for name in node.input if name)
