"""A text encoder and its head as one sentence-transformers model, whose `encode` gives the logits."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, LayerNorm, Normalize
from torch import nn

from hf_clsp.exporting.portable.form import CannotExportError, Form, Head, linear_layer

# transformers quotes a type that it does not know in its error, which is the only way to tell its user what to do.
_NOT_FOR_PIPELINE = (
    "sentence-transformers classifier: load it with SentenceTransformer as README.md shows, not pipeline"
)


@dataclass(frozen=True, eq=False)
class SentenceForm(Form):
    runtime = "sentence-transformers"

    classes: list[str]
    # The head is added to this very object.
    encoder: SentenceTransformer
    head: Head

    def write(self, folder: Path) -> None:
        if self.head.kernel is not None:
            raise CannotExportError(
                "it has no layer that joins a kernel to a network. Export without an encoder, or train with --model mlp"
            )
        for module in _modules(self.head):
            self.encoder.append(module)
        self.encoder.transformers_model.config.class_names = self.classes
        # transformers would give an encoder at the top of the folder a random head, and answer with it.
        self.encoder[0].save_in_root = False
        self.encoder.save(str(folder), create_model_card=False)
        (folder / "config.json").write_text(json.dumps({"model_type": _NOT_FOR_PIPELINE}) + "\n", encoding="utf-8")

    def run(self, folder: Path, inputs: Any) -> np.ndarray:
        model = SentenceTransformer(str(folder), device="cpu", trust_remote_code=False, local_files_only=True)
        return model.encode(inputs, convert_to_tensor=True, show_progress_bar=False).softmax(dim=1).numpy()


def _modules(head: Head) -> Iterator[nn.Module]:
    if head.unit_length:
        yield Normalize()
    width = 0
    for layer in (head.standardising_layer(), *head.layers[1:]):
        if isinstance(layer, nn.Linear):
            width = layer.out_features
            yield _dense(layer, nn.Identity())
        elif isinstance(layer, nn.LayerNorm):
            norm = LayerNorm(width)
            norm.norm = layer
            yield norm
        else:
            # The library has activations only as a part of Dense.
            yield _dense(linear_layer(torch.eye(width), torch.zeros(width)), layer)


def _dense(layer: nn.Linear, activation: nn.Module) -> Dense:
    return Dense(
        layer.in_features,
        layer.out_features,
        activation_function=activation,
        init_weight=layer.weight.data,
        init_bias=layer.bias.data,
    )
