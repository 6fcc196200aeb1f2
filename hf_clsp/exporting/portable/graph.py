"""An ONNX graph that is built step by step, around at most one torch network."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

# The first operator set in which Resize can smooth as Pillow does, and the file version that belongs to it.
_OPSET, _IR_VERSION = 18, 10
# A file holds at most 2 GB, so larger weights go into a second one.
_MOST_BYTES_INSIDE = 1_500_000_000


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._model = helper.make_model(
            onnx.GraphProto(), opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION
        )

    def add(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """Add one step, and return the name of its result. An input is the name of a result, or a constant."""
        name = name or f"step_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, list(map(self._name_of, inputs)), [name], **attributes))
        return name

    def add_network(self, network: torch.nn.Module, given: str, shape: tuple[int, ...]) -> str:
        """Add a network that takes one tensor of rows × `shape`, and gives one tensor."""
        with _quiet_exporter():
            program = torch.onnx.export(
                network.cpu().eval(),
                (torch.zeros(2, *shape),),
                input_names=[given],
                output_names=["network_output"],
                dynamic_shapes=({0: "rows"},),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
        assert program is not None
        self._model = program.model_proto
        self._nodes += self._model.graph.node
        return "network_output"

    def save(
        self, file: Path, given: onnx.ValueInfoProto, results: list[onnx.ValueInfoProto], notes: dict[str, str]
    ) -> None:
        graph = self._model.graph
        graph.name = "classifier"
        for field in ("node", "input", "output", "value_info", "metadata_props"):
            graph.ClearField(field)
        graph.node.extend(self._nodes)
        graph.input.append(given)
        graph.output.extend(results)
        graph.initializer.extend(self._constants)
        # torch notes where each step is in the source code, with this machine's paths.
        for node in graph.node:
            node.ClearField("metadata_props")
        helper.set_model_props(self._model, notes)
        is_large = sum(len(tensor.raw_data) for tensor in graph.initializer) > _MOST_BYTES_INSIDE
        onnx.save_model(self._model, file, save_as_external_data=is_large, location=f"{file.name}.data")

    def _name_of(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Its warnings are about torch's insides. Whether the result is right is checked afterwards."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
