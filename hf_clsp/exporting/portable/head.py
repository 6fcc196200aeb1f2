"""The classifier that follows an encoder, as plain layers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True, eq=False)
class Head:
    """It scales an embedding to length 1 if `unit_length`, standardises it, and passes it through the layers."""

    unit_length: bool
    mean: Tensor
    spread: Tensor
    # The first and the last are linear, and may be the same one.
    layers: list[nn.Linear | nn.LayerNorm | nn.ReLU]

    @property
    def is_linear(self) -> bool:
        return len(self.layers) == 1 and not self.unit_length

    @torch.no_grad()
    def standardising_layer(self) -> nn.Linear:
        """The first layer with the standardising in its weights, for libraries that have no step for that."""
        first = self.layers[0]
        assert isinstance(first, nn.Linear)
        weight = first.weight.double() / self.spread
        return linear_layer(weight, first.bias - weight @ self.mean.double())


def linear_layer(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    layer.weight, layer.bias = nn.Parameter(weight.float()), nn.Parameter(bias.float())
    return layer
