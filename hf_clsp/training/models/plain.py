"""A user's plain `nn.Module` as a classifier."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.utils import SAFE_WEIGHTS_NAME

from hf_clsp.training.checkpoints import snapshot
from hf_clsp.training.models.common import INPUT_NAMES, ClassifierOutput, Kind, class_maps, classes_of


def is_plain(model: object) -> bool:
    """Whether it is a network that does not name its classes, as a transformers model does."""
    return isinstance(model, nn.Module) and not hasattr(getattr(model, "config", None), "id2label")


def plain_kind(network: nn.Module) -> Kind:
    """What it reads: by the name of its argument, or else by the layers that it has."""
    takes = inspect.signature(network.forward).parameters
    by_layer: dict[Kind, type] = {"images": nn.Conv2d, "text": nn.Embedding}
    named = [kind for kind, name in INPUT_NAMES.items() if name in takes]
    fitting = [kind for kind, layer in by_layer.items() if any(isinstance(each, layer) for each in network.modules())]
    return next(iter(named or fitting), "embeddings")


class PlainModel(nn.Module):
    """Calls the network as it expects, and gives its scores as `logits`. Saved weights have the network's own names."""

    def __init__(self, network: nn.Module, classes: list[str]) -> None:
        super().__init__()
        self.network, self.config = network, PreTrainedConfig(**class_maps(classes))
        self.kind, self._takes = plain_kind(network), set(inspect.signature(network.forward).parameters)
        self.main_input_name = INPUT_NAMES[self.kind]

    def forward(self, **inputs: Tensor) -> ClassifierOutput:
        first = [] if self.main_input_name in self._takes else [inputs[self.main_input_name]]
        output: Any = self.network(*first, **{name: value for name, value in inputs.items() if name in self._takes})
        if isinstance(output, Mapping):
            return ClassifierOutput(logits=output["logits"])
        return ClassifierOutput(logits=output[0] if type(output) is tuple else getattr(output, "logits", output))

    def save_pretrained(self, folder: Path) -> None:
        weights = {name: tensor.contiguous() for name, tensor in snapshot(self.network).items()}
        save_file(weights, folder / SAFE_WEIGHTS_NAME, {"format": "pt"})
        self.config.save_pretrained(folder)

    def load_weights(self, folder: Path) -> None:
        self.network.load_state_dict(load_file(folder / SAFE_WEIGHTS_NAME))


def load_plain_model(network: nn.Module, folder: Path) -> PlainModel:
    """The network gets the weights that were saved in the folder."""
    model = PlainModel(network, classes_of(PreTrainedConfig.from_pretrained(folder)))
    model.config.name_or_path = str(folder)
    model.load_weights(folder)
    return model
