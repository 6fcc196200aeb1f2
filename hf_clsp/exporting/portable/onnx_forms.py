"""One ONNX file that holds every step, from a picture's bytes or a row's numbers to the name of a class."""

import json
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto
from onnx.helper import make_tensor_value_info
from torch import Tensor, nn

from hf_clsp.exporting.portable.form import Form, Head
from hf_clsp.exporting.portable.graph import Graph
from hf_clsp.exporting.portable.resizing import Resizing, colour_scale, resizing_of

_FILE_NAME = "model.onnx"


@dataclass(frozen=True, eq=False)
class _OnnxForm(Form):
    runtime = "onnxruntime"

    classes: list[str]

    def write(self, folder: Path) -> None:
        graph = Graph()
        given, logits = self._build(graph)
        probabilities = graph.add("Softmax", logits, axis=1, name="probabilities")
        best = graph.add("ArgMax", probabilities, axis=1, keepdims=0)
        results = [
            make_tensor_value_info(
                graph.add("Gather", np.array(self.classes, dtype=object), best, name="label"),
                TensorProto.STRING,
                ["rows"],
            ),
            make_tensor_value_info(probabilities, TensorProto.FLOAT, ["rows", len(self.classes)]),
        ]
        notes = self._notes()
        graph.save(folder / _FILE_NAME, given, results, {key: json.dumps(names) for key, names in notes.items()})
        (folder / "config.json").write_text(json.dumps(notes, indent=2) + "\n", encoding="utf-8")

    def run(self, folder: Path, inputs: Any) -> np.ndarray:
        session = onnxruntime.InferenceSession(folder / _FILE_NAME, providers=["CPUExecutionProvider"])
        name = session.get_inputs()[0].name
        return np.concatenate([session.run(["probabilities"], {name: np.asarray(row)[None]})[0] for row in inputs])

    @abstractmethod
    def _build(self, graph: Graph) -> tuple[onnx.ValueInfoProto, str]:
        """Add the steps from the input to the logits, and return both."""

    def _notes(self) -> dict[str, list[str]]:
        return {"classes": self.classes}


@dataclass(frozen=True, eq=False)
class Columns:
    """Numeric columns, and how they become an embedding."""

    names: list[str]
    mean: np.ndarray
    spread: np.ndarray
    # A number that is added as the embedding's last one.
    constant: float | None


@dataclass(frozen=True, eq=False)
class OnnxForNumbers(_OnnxForm):
    """It takes the values of numeric `columns`, or without those an embedding."""

    head: Head
    columns: Columns | None = None

    def _build(self, graph: Graph) -> tuple[onnx.ValueInfoProto, str]:
        if self.columns is None:
            given = make_tensor_value_info("embedding", TensorProto.FLOAT, ["rows", len(self.head.mean)])
            return given, _add_head(graph, given.name, self.head)
        # A float32 cannot tell apart values such as timestamps before their mean is taken away.
        given = make_tensor_value_info("features", TensorProto.DOUBLE, ["rows", len(self.columns.mean)])
        scaled = graph.add("Div", graph.add("Sub", given.name, self.columns.mean), self.columns.spread)
        embedding = graph.add("Cast", scaled, to=TensorProto.FLOAT)
        # An empty cell is the training rows' mean.
        embedding = graph.add("Where", graph.add("IsNaN", embedding), np.float32(0), embedding)
        if self.columns.constant is not None:
            embedding = graph.add("Pad", embedding, [0, 0, 0, 1], np.float32(self.columns.constant))
        return given, _add_head(graph, embedding, self.head)

    def _notes(self) -> dict[str, list[str]]:
        return super()._notes() | ({"columns": self.columns.names} if self.columns else {})


class PictureNetwork(nn.Module):
    """`compute` takes the pixels, and uses the weights of `model`."""

    def __init__(self, model: nn.Module, compute: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.model, self.compute = model, compute

    def forward(self, pixels: Tensor) -> Tensor:
        return self.compute(pixels)


@dataclass(frozen=True, eq=False)
class OnnxForPictures(_OnnxForm):
    """Without a `network` the pixels are the embedding. Without a `head` the network gives the logits."""

    head: Head | None
    network: PictureNetwork | None = None
    processor: Any = None
    # The side to which the whole picture is resized, in place of what the processor does.
    square: int | None = None

    def _build(self, graph: Graph) -> tuple[onnx.ValueInfoProto, str]:
        given = make_tensor_value_info("images", TensorProto.UINT8, ["rows", "height", "width", 3])
        resizing = Resizing((self.square, self.square)) if self.square else resizing_of(self.processor)
        pixels = graph.add("Transpose", graph.add("Cast", given.name, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
        pixels = graph.add("Div", _add_crop(graph, _add_resize(graph, pixels, resizing), resizing), np.float32(255))
        if self.network is None:
            result = graph.add("Flatten", graph.add("Transpose", pixels, perm=[0, 2, 3, 1]))
        else:
            black, span = (values[:, None, None] for values in colour_scale(self.processor))
            pixels = graph.add("Add", graph.add("Mul", pixels, span), black)
            result = graph.add_network(self.network, pixels, (3, *resizing.final_size))
        return given, result if self.head is None else _add_head(graph, result, self.head)


def _add_head(graph: Graph, values: str, head: Head) -> str:
    if head.unit_length:
        values = graph.add("LpNormalization", values, axis=1)
    embedding, values = values, graph.add("Div", graph.add("Sub", values, head.mean), head.spread)
    for layer in head.layers:
        if isinstance(layer, nn.Linear):
            values = graph.add("Gemm", values, layer.weight, layer.bias, transB=1)
        elif isinstance(layer, nn.LayerNorm):
            values = graph.add("LayerNormalization", values, layer.weight, layer.bias, epsilon=layer.eps)
        else:
            values = graph.add("Relu", values)
    if (kernel := head.kernel) is None:
        return values
    squashed = graph.add("Tanh", graph.add("Div", graph.add("Sub", embedding, kernel.mean), kernel.spread))
    length = graph.add(
        "Sqrt", graph.add("Add", graph.add("ReduceSumSquare", squashed, [1]), np.float32(kernel.softening))
    )
    likeness = graph.add("Gemm", graph.add("Div", squashed, length), kernel.landmarks, transB=1)
    return graph.add(
        "Mean", values, graph.add("Gemm", graph.add("Exp", likeness), kernel.weight, kernel.bias, transB=1)
    )


def _add_resize(graph: Graph, pixels: str, resizing: Resizing) -> str:
    """As Pillow resizes: one direction after the other, each time rounding to whole values from 0 to 255."""
    sides = graph.add("Shape", pixels, start=2)
    if isinstance(resizing.size, int):
        target = graph.add("Div", graph.add("Mul", sides, resizing.size), graph.add("ReduceMin", sides))
    else:
        target = graph.add("Identity", resizing.size)
    kernel = {"mode": "cubic", "cubic_coeff_a": -0.5} if resizing.is_bicubic else {"mode": "linear"}
    for size in (graph.add("Where", [True, False], sides, target), target):
        shape = graph.add("Concat", graph.add("Shape", pixels, end=2), size, axis=0)
        pixels = graph.add("Resize", pixels, "", "", shape, antialias=1, exclude_outside=1, **kernel)
        rounded = graph.add("Floor", graph.add("Add", pixels, np.float32(0.5)))
        pixels = graph.add("Clip", rounded, np.float32(0), np.float32(255))
    return pixels


def _add_crop(graph: Graph, pixels: str, resizing: Resizing) -> str:
    if resizing.crop is None:
        return pixels
    spare = graph.add(
        "Cast", graph.add("Sub", graph.add("Shape", pixels, start=2), resizing.crop), to=TensorProto.FLOAT
    )
    margin = graph.add("Round" if resizing.rounds_margin else "Floor", graph.add("Div", spare, np.float32(2)))
    start = graph.add("Cast", margin, to=TensorProto.INT64)
    return graph.add("Slice", pixels, start, graph.add("Add", start, resizing.crop), [2, 3])
